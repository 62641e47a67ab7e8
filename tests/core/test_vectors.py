"""The frozen vectors of format 1, read by kofn and by a reader written from docs/share-format.md alone."""

import hashlib
import json
from functools import reduce
from operator import xor
from pathlib import Path

import pytest
from blake3 import blake3
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import kofn

FOLDER = Path(__file__).parents[1] / "vectors/core"
VECTORS = json.loads((FOLDER / "vectors.json").read_text())
GOOD = [vector for vector in VECTORS if "secret" in vector]
BAD = [vector for vector in VECTORS if "fails" in vector]
TWO_PIECES = [(FOLDER / f"two-pieces-{index}.kofn").read_bytes() for index in (2, 3)]


def shares(vector):
    return [bytes.fromhex(share) for share in vector["shares"]]


@pytest.mark.parametrize("vector", GOOD, ids=lambda vector: vector["name"])
def test_recovers(vector):
    report = kofn.Report()
    assert kofn.combine(shares(vector), report=report).hex() == vector["secret"]
    assert [verdict.source for verdict in report.problems()] == [f"item {place}" for place in vector["named"]]


@pytest.mark.parametrize("vector", BAD, ids=lambda vector: vector["name"])
def test_fails(vector):
    with pytest.raises(kofn.NotEnoughError, match=vector["fails"]):
        kofn.combine(shares(vector))


def times(a, b):
    product = 0
    for bit in range(8):
        product ^= a * (b >> bit & 1)
        a = a << 1 ^ 0x11B * (a >> 7)
    return product


def at(x, points):
    """Lagrange interpolation of lists of field elements, the slow way."""
    terms = []
    for own, values in points.items():
        weight = 1
        for other in points.keys() - {own}:
            inverse = next(each for each in range(256) if times(each, own ^ other) == 1)
            weight = times(weight, times(x ^ other, inverse))
        table = [times(weight, value) for value in range(256)]
        terms.append([table[value] for value in values])
    return [reduce(xor, column) for column in zip(*terms, strict=True)]


def elements(piece):
    plane = len(piece) // 8
    return [sum((piece[b * plane + j // 8] >> j % 8 & 1) << b for b in range(8)) for j in range(len(piece))]


def planes(values):
    return bytes(
        sum((values[j + t] >> b & 1) << t for t in range(8)) for b in range(8) for j in range(0, len(values), 8)
    )


def read_by_the_book(files):
    def tagged(context, data):
        return blake3(data, derive_key_context=f"kofn 1 {context}").digest()

    k, n, piece, size = files[0][7], files[0][8], 1 << files[0][9], int.from_bytes(files[0][10:18])
    start, pieces = 100 + 32 * (n - 1).bit_length(), {}
    for file in files[:k]:
        length = int.from_bytes(file[18:26])
        pieces[file[6]] = [file[start : start + length][at : at + piece] for at in range(0, length, piece)]
        hashes = b"".join(blake3(each).digest() for each in pieces[file[6]])
        assert file[start + length :] == (hashes if len(hashes) > 32 else b"")
        assert file[68:100] == (tagged("pieces", hashes) if len(hashes) > 32 else hashes)
        node = tagged("leaf", file[6:7] + file[18:26] + file[36:100])
        for level, offset in enumerate(range(100, start, 32)):
            sibling = file[offset : offset + 32]
            node = tagged("node", sibling + node if file[6] - 1 >> level & 1 else node + sibling)
        assert tagged("manifest", file[5:6] + file[7:18] + node)[:10] == file[26:36]
    cipher = AESGCM(tagged("seal", bytes(at(0, {file[6]: file[36:68] for file in files[:k]}))))
    secret, (last, rest) = b"", divmod(size, k * piece - 16)
    for block in range(last + 1):
        known = {index - 1: elements(each[block]) for index, each in pieces.items()}
        sealed = b"".join(planes(known.get(x) or at(x, known)) for x in range(k))
        nonce = block.to_bytes(11) + bytes([block == last])
        secret += cipher.decrypt(nonce, sealed[: rest + 16] if block == last else sealed, None)
    return secret


@pytest.mark.parametrize("vector", [each for each in GOOD if not each["named"]], ids=lambda vector: vector["name"])
def test_the_specification_is_enough_to_read_shares(vector):
    assert read_by_the_book(shares(vector)).hex() == vector["secret"]


def test_a_share_of_two_pieces():
    secret = hashlib.shake_128(b"kofn").digest(131072)
    assert kofn.combine(TWO_PIECES) == read_by_the_book(TWO_PIECES) == secret
