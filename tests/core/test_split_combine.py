import io
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kofn
from kofn.common.core import manifest
from kofn.common.core.manifest import Header

PIECE = 1 << manifest.piece_bits_for(5)
BLOCK = 3 * PIECE - 16
LONG = random.Random(1).randbytes(3 * BLOCK + 5)


def spoiled(share, offset):
    changed = bytearray(share)
    changed[offset] ^= 0x10
    return bytes(changed)


def in_piece(share, position):
    return spoiled(share, manifest.header_length(5) + position * PIECE + 7)


def outcome(shares, **options):
    report = kofn.Report()
    return kofn.combine(shares, report=report, **options), {each.source: each.status for each in report.problems()}


@given(st.binary(max_size=300), st.integers(2, 9), st.integers(0, 6), st.randoms(use_true_random=False))
def test_any_k_recover_and_fewer_do_not(secret, threshold, spare, chance):
    chosen = chance.sample(kofn.split(secret, threshold, threshold + spare), threshold)
    assert kofn.combine(chosen) == secret
    with pytest.raises(kofn.NotEnoughError, match=f"{threshold - 1} of the {threshold} needed"):
        kofn.combine(chosen[1:])


@pytest.mark.parametrize("size", [BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK])
def test_sizes_at_a_block_edge(size):
    assert kofn.combine(kofn.split(LONG[:size], 3, 5)[2:]) == LONG[:size]


@pytest.mark.parametrize("threshold", [2, 128, 255])
def test_the_most_shares(threshold):
    assert kofn.combine(kofn.split(b"\0\0pin", threshold, 255)[-threshold:]) == b"\0\0pin"


def test_a_change_to_any_byte_is_named_and_never_gives_a_wrong_answer():
    shares = kofn.split(b"a secret of some length", 3, 5)
    for offset in range(len(shares[0])):
        bad = spoiled(shares[0], offset)
        assert outcome([bad, *shares[2:]]) == (b"a secret of some length", {"item 1": "bad"})
        with pytest.raises(kofn.NotEnoughError):
            kofn.combine([bad, *shares[3:]])


def test_a_spare_takes_over_in_the_middle_and_damaged_spares_are_named():
    shares = kofn.split(LONG, 3, 5)
    shares[1], shares[4] = in_piece(shares[1], 2), in_piece(shares[4], 0)
    assert outcome(shares) == (LONG, {"item 2": "bad", "item 5": "bad"})


def test_shares_damaged_in_different_places_still_add_up():
    shares = [in_piece(share, place % 3) for place, share in enumerate(kofn.split(LONG, 3, 5))]
    assert kofn.combine(shares) == LONG


def test_a_damaged_list_of_hashes_is_named():
    shares = kofn.split(LONG, 3, 5)
    assert outcome([spoiled(shares[0], -1), *shares[1:4]]) == (LONG, {"item 1": "bad"})


def test_only_a_verified_prefix_is_written():
    shares, output = kofn.split(LONG, 3, 5)[:3], io.BytesIO()
    with pytest.raises(kofn.NotEnoughError):
        kofn.combine_files(map(io.BytesIO, [in_piece(shares[0], 2), *shares[1:]]), output)
    assert output.getvalue() == LONG[: 2 * BLOCK]


def test_a_good_copy_stands_in_for_a_damaged_one():
    shares = kofn.split(b"secret", 2, 3)
    given = [spoiled(shares[0], -1), shares[0], shares[0], shares[1]]
    assert outcome(given) == (b"secret", {"item 1": "bad", "item 3": "duplicate"})


def test_a_holder_who_once_knew_the_key_cannot_change_the_secret():
    from kofn.common.core import quorum
    from kofn.common.core.share import Part

    shares = kofn.split(b"pay 0001 to Ann!", 2, 2)
    keys = quorum.gather([Part.of(str(place), share) for place, share in enumerate(shares)], kofn.Report()).keys
    sealed, start = bytes(keys.seal(b"pay 9999 to Eve!")), manifest.header_length(2)
    with pytest.raises(kofn.NotEnoughError):
        kofn.combine([shares[0][:start] + sealed[:16], shares[1][:start] + sealed[16:]])


def test_a_forgers_complete_set_does_not_win_and_a_fingerprint_settles_it():
    honest, forged = kofn.split(b"true", 3, 5), kofn.split(b"fake", 2, 2)
    for count in (2, 3):
        with pytest.raises(kofn.NotEnoughError, match="different splits"):
            kofn.combine(honest[:count] + forged)
    fingerprint = kofn.inspect(honest[0])["set"].upper().replace("-", " ")
    assert kofn.combine(honest[:3] + forged, fingerprint=fingerprint) == b"true"


def test_two_splits_of_one_pin_have_nothing_in_common_to_test_a_guess_with():
    first, second = (Header.parse(kofn.split(b"1234", 2, 2)[0]) for _ in range(2))
    assert all(a != b for a, b in zip(first[3:], second[3:], strict=True))
    assert first.key_share.hex() not in repr(first)


def test_a_large_share_is_within_a_thousandth_of_its_part():
    assert len(kofn.split(LONG, 3, 5)[0]) < len(LONG) / 3 * 1.001


def test_short_reads_from_a_pipe_change_nothing(tmp_path):
    class Trickle(io.BytesIO):
        def read(self, length=-1):
            return super().read(min(length, 50_000))

    paths = kofn.split_file(Trickle(LONG), tmp_path, 3, 5)
    assert kofn.combine_files(paths[1:4], tmp_path / "out") == len(LONG)
    assert (tmp_path / "out").read_bytes() == LONG


@given(st.binary(max_size=400))
def test_hostile_headers_are_refused_in_little_memory(tail):
    tracemalloc.start()
    try:
        with pytest.raises(kofn.NotEnoughError):
            kofn.combine([manifest.prefix(1) + tail])
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_text_is_not_taken_for_bytes():
    with pytest.raises(kofn.InputError, match="encode"):
        kofn.split("text", 2, 3)


def test_every_public_name_resolves_and_every_error_derives_from_one():
    for name in kofn.__all__:
        value = getattr(kofn, name)
        assert not name.endswith("Error") or issubclass(value, kofn.Error)
