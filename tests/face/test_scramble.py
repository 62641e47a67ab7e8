import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from kofn.common.face.scramble import Key, evolve, from_gray_code, scramble, to_gray_code, unscramble

lattices = arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=9), fill=st.nothing())


def test_gray_codes_of_neighbouring_values_differ_in_one_bit_and_invert():
    values = np.arange(256, dtype=np.uint8)
    codes = to_gray_code(values)
    assert list(codes[:8]) == [0, 1, 3, 2, 6, 7, 5, 4]
    assert all(int(change).bit_count() == 1 for change in codes[1:] ^ codes[:-1])
    assert (from_gray_code(codes) == values).all()


def test_a_glider_crosses_the_edges_and_comes_home():
    glider = np.zeros((6, 6), bool)
    glider[[0, 1, 2, 2, 2], [1, 2, 0, 1, 2]] = True
    assert (evolve(glider, 4) == np.roll(glider, (1, 1), (0, 1))).all()
    assert (evolve(glider, 24) == glider).all()


@given(lattices)
def test_a_generation_follows_conways_rule(lattice):
    height, width = lattice.shape
    for (y, x), alive in np.ndenumerate(evolve(lattice, 1)):
        around = sum(lattice[(y + j) % height, (x + i) % width] for j in (-1, 0, 1) for i in (-1, 0, 1) if i or j)
        assert alive == (around == 3 or (around == 2 and lattice[y, x]))


@given(lattices, st.integers(1, 4), st.integers(1, 4), st.data())
def test_scrambling_follows_the_papers_steps_and_inverts(start, n, more, data):
    image = data.draw(arrays(np.uint8, start.shape, fill=st.nothing()))
    key, lattice = Key(start, n + more, n), evolve(start, n + more) | evolve(start, n)
    stack, expected = [value ^ value >> 1 for value in image.ravel()], np.zeros_like(image)
    for x, y in np.ndindex(start.shape[::-1]):
        if lattice[y, x]:
            expected[y, x] = stack.pop(0)
    for y, x in np.ndindex(start.shape):
        if not lattice[y, x]:
            expected[y, x] = stack.pop(0)
    assert (scramble(image, key) == expected).all()
    assert (unscramble(np.stack([expected, expected]), key) == image).all()
