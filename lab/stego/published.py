"""The face paper's sharing as published: Shamir over the integers, with small coefficients. It keeps no secret."""

import math
import random
from collections.abc import Mapping
from fractions import Fraction

LARGEST_COEFFICIENT = 2048
FACE_BITS = 100
FACE_VALUES = 64 * 64 * 3


def split(secret: bytes, threshold: int, shares: int, chance: random.Random | None = None) -> list[int]:
    """Equations 7 and 8: the polynomial's values at 1 to n, with no modulus."""
    chance = chance or random.SystemRandom()
    coefficients = [int.from_bytes(secret), *(chance.randint(1, LARGEST_COEFFICIENT) for _ in range(threshold - 1))]
    return [sum(each * x**power for power, each in enumerate(coefficients)) for x in range(1, shares + 1)]


def combine(shares: Mapping[int, int], length: int) -> bytes:
    """The secret from k shares by index."""
    terms = (y * math.prod(Fraction(at, at - x) for at in shares if at != x) for x, y in shares.items())
    return int(sum(terms)).to_bytes(length)


def glimpse(share: int, length: int) -> bytes:
    """What one holder sees by reading a share as bytes: all of the secret but its end."""
    return (share % (1 << 8 * length)).to_bytes(length)


def share_bits(accuracy: float) -> int:
    """Equation 18: the bits left for a share, if each wrong bit cost two. Reed-Solomon counts symbols, not bits."""
    return max(0, math.floor(FACE_BITS * (2 * accuracy - 1)))


def embedding_rate(threshold: int, shares: int, bits: int = FACE_BITS) -> float:
    """Equations 19 and 22: bits of secret for each pixel value of k faces, when a share has `bits` bits."""
    room = 2**bits - 1 - sum(LARGEST_COEFFICIENT * shares**power for power in range(1, threshold))
    return math.log2(room) / (threshold * FACE_VALUES)
