from collections import Counter
from fractions import Fraction
from math import comb

import numpy as np
import pytest

from kofn.lab.leaks import games
from kofn.lab.leaks.forms import Form, Held, short_of
from kofn.lab.leaks.outcome import FALSE_ALARM, Outcome


def outcome(right, trials, chance, control=False):
    return Outcome("check", "form", control, right, trials, float(chance))


@pytest.mark.parametrize("chance", [Fraction(1, 2), Fraction(1, 20), Fraction(1, 256)])
@pytest.mark.parametrize("trials", [40, 100])
def test_a_leak_is_called_just_where_luck_falls_under_the_bound(trials, chance):
    def luck(least):
        return sum(comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(least, trials + 1))

    least = next(right for right in range(trials + 1) if outcome(right, trials, chance).leaks)
    assert luck(least) < FALSE_ALARM <= luck(least - 1)


def test_one_success_is_a_leak_where_luck_has_no_chance():
    assert [outcome(right, 40, 0).leaks for right in (0, 1)] == [False, True]


def test_the_interval_is_exact():
    row = outcome(40, 40, 0.5).row()
    assert (row["from"], row["to"]) == (round(100 * 0.005 ** (1 / 40), 1), 100)


def test_a_control_that_stays_at_chance_is_a_fault():
    assert "found nothing" in outcome(20, 40, 0.5, control=True).fault
    assert outcome(20, 40, 0.5).fault is None


def test_every_coalition_of_k_minus_one_meets_every_secret_equally_often():
    met = Counter()

    def wins(held, secret):
        met[tuple(each.share for each in held), secret] += 1
        return held[0].part == secret == b"a"

    form = Form("copies", lambda secret: Held.bare([secret] * 3), short_of(3, 3), 13)
    assert games.play("check", form, [b"a", b"b"], 0.5, wins)[3:5] == (6, 12)
    assert met == {(pair, secret): 2 for pair in [(1, 2), (1, 3), (2, 3)] for secret in (b"a", b"b")}


def test_correlations_are_pearsons_and_zero_for_a_flat_array():
    seen, other = np.random.default_rng(0).integers(0, 256, (2, 8, 8), np.uint8)
    expected = [np.corrcoef(seen.ravel(), other.ravel())[0, 1], -1, 0]
    assert games.correlations(seen, np.array([other, ~seen, np.ones_like(seen)])) == pytest.approx(expected)
