"""The paper's scramble: Gray code, then a permutation read off a Game of Life lattice. It is not a cipher."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Lattice = NDArray[np.bool_]
Values = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Key:
    """The starting lattice A_0, and the two generations 0 < n < k that are combined."""

    start: Lattice = field(repr=False)
    k: int = 8
    n: int = 3

    @classmethod
    def fresh(cls, height: int, width: int) -> "Key":
        noise = np.frombuffer(secrets.token_bytes(height * width), np.uint8)
        return cls(noise.reshape(height, width) >= 128)

    @cached_property
    def lattice(self) -> Lattice:
        """Z = A_k OR A_n."""
        earlier = evolve(self.start, self.n)
        return evolve(earlier, self.k - self.n) | earlier

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Where each pixel goes, by row-major index: live cells fill column by column, then dead cells row by row."""
        index = np.arange(self.lattice.size).reshape(self.lattice.shape)
        return np.concatenate([index.T[self.lattice.T], index[~self.lattice]])


def evolve(lattice: Lattice, generations: int) -> Lattice:
    """Conway's Game of Life on a torus."""
    for _ in range(generations):
        cells = np.pad(lattice, 1, "wrap").view(np.uint8)
        rows = cells[:-2] + cells[1:-1] + cells[2:]
        block = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]  # each cell with its eight neighbours
        lattice = (block == 3) | (lattice & (block == 4))
    return lattice


def to_gray_code(values: Values) -> Values:
    return values ^ (values >> np.uint8(1))


def from_gray_code(codes: Values) -> Values:
    for shift in map(np.uint8, (1, 2, 4)):
        codes = codes ^ (codes >> shift)
    return codes


def scramble(images: Values, key: Key) -> Values:
    """Scramble one image of the key's shape, or a stack of them."""
    codes = to_gray_code(images).reshape(-1, key.start.size)
    scrambled = np.empty_like(codes)
    scrambled[:, key.places] = codes
    return scrambled.reshape(images.shape)


def unscramble(images: Values, key: Key) -> Values:
    return from_gray_code(images.reshape(-1, key.start.size)[:, key.places]).reshape(images.shape)
