import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kofn
from kofn.simulator import faults, results, scenario, workload


@pytest.fixture
def load(tmp_path):
    def load(text, seed=None):
        (tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return scenario.load(tmp_path / "s.toml", seed)[1]

    return load


@pytest.mark.parametrize("name", scenario.shipped())
def test_shipped_scenarios_load_and_have_faults(name):
    title, points = scenario.load(scenario.locate(name))
    assert title != name
    assert all(point.faults() for point in points)


def test_an_empty_file_is_a_healthy_three_of_five(load):
    (only,) = load("")
    assert (only.k, only.n, only.participants, only.faults()) == (3, 5, 5, [])


def test_the_seed_fixes_operations_and_faults(load):
    text = "seed = 4\nrandom = { rate = 0.2, kinds = ['crash', 'lie', 'stale'] }"
    stories = [(workload.plan(only), only.faults()) for (only,) in (load(text), load(text, 4), load(text, 5))]
    assert stories[0] == stories[1]
    assert all(one != other for one, other in zip(stories[0], stories[2], strict=True))


def test_a_file_saved_on_windows_reads_the_same(load):
    text = 'title = "Zürich"\n[secrets]\nsize = "1.5 KiB"\n[[fault]]\nkind = "slow"\nnodes = "p3-p1"\ndelay = "20 ms"\n'
    (only,) = load(text)
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == [only]
    assert (only.size, only.scripted[0].nodes, only.scripted[0].delay) == (1536, ("p1", "p2", "p3"), 0.02)


def test_a_sweep_leaves_out_a_k_above_its_n(load):
    points = load("[sweep]\nk = [2, 4]\nn = [3, 7]\nrate = [0, 0.1]")
    assert [(each.k, each.n, each.participants, each.chance.rate) for each in points] == [
        (k, n, n, rate) for k, n in ((2, 3), (2, 7), (4, 7)) for rate in (0, 0.1)
    ]


@pytest.mark.parametrize(("rate", "lasts"), [(0.05, 10), (0.3, 1), (0.5, 4), (0.8, 1)])
def test_each_node_is_ill_at_the_rate_asked_for(rate, lasts):
    drawn = faults.draw(faults.Chance(rate, lasts=lasts), ["p1", "p2"], ["s1"], 20_000, 0)
    assert sum(fault.lasts for fault in drawn) / 40_000 == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize("rate", [0.3, 0.5])
def test_nodes_fall_ill_independently(rate):
    drawn = faults.draw(faults.Chance(rate, lasts=1), ["p1", "p2", "p3", "p4", "p5"], ["s1"], 4000, 0)
    too_many = sum(ill > 1 for ill in Counter(fault.at for fault in drawn).values())
    assert 1 - too_many / 4000 == pytest.approx(results.binomial(4, 5, rate), abs=0.03)


def test_binomial_availability():
    assert results.binomial(3, 5, 0.5) == 0.5
    assert results.binomial(5, 5, 0.1) == pytest.approx(0.9**5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[secret]\nk = 2", "there is no key 'secret' here"),
        ("[secrets]\nthreshold = 2", "[secrets]: there is no key 'threshold' here"),
        ("[secrets]\nk = '3'", "k must be a whole number"),
        ("[secrets]\nk = 6", "6"),
        ("[secrets]\nsize = '1,000 kB'", "size must be a size"),
        ("[secrets]\nscheme = 'visual'\nn = 3", "at most 2 shares"),
        ("[cluster]\nparticipants = 3\n[secrets]\nn = 4", "only 3 participants"),
        ("[cluster]\nparticipants = 65", "from 2 to 64"),
        ("[workload]\nmix = { recover = 0 }", "some operation needs a weight"),
        ("[random]\nrate = 10", "rate must be a number from 0 to 0.9"),
        ("[random]\nrate = nan", "rate must be a number"),
        ("[random]\nkinds = ['hang']", "give the rate"),
        ("[[fault]]\nkind = 'crash'", "fault 1: give its kind"),
        ("[[fault]]\nkind = 'crash'\nnodes = ['p6']", "there is no node 'p6'"),
        ("[[fault]]\nkind = 'crash'\nnodes = 'p1'\nat = 100", "at must be a whole number from 0 to 99"),
        ("[[fault]]\nkind = 'crash'\nnodes = 'p1'\ndelay = 1", "there is no key 'delay'"),
        ("[[fault]]\nkind = 'crash'\nnodes = 'p1'\nstep = 'after lunch'", "step must be"),
        ("[[fault]]\nkind = 'lie'\nnodes = 'dealer'", "participants only"),
        ("[[fault]]\nkind = 'slow'\nnodes = 'p1'", "needs a delay"),
        ("[sweep]\nk = [9]\nn = [3]", "no k goes with any n"),
        (f"[sweep]\nk = {[2] * 15}\nn = {[3] * 15}", "at most 200 points"),
        ("title = 'x'".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(kofn.InputError, match=re.escape(message)):
        load(text)


KEYS = {
    "": "title seed time_limit cluster secrets workload random sweep fault",
    "[cluster]": "participants stall sync",
    "[secrets]": "scheme k n count size",
    "[workload]": "operations clients mix",
    "[random]\nrate = 0.1": "kinds nodes lasts seconds delay lies mid_operation",
    "[sweep]": "k n rate",
    "[[fault]]\nkind = 'crash'\nnodes = 'p1'": "at lasts seconds step times",
}
PLACES = [f"{table}\n{key} = " for table, keys in KEYS.items() for key in keys.split()]
VALUES = ["0", "-1", "3", "1e99", "inf", "true", "''", "'p1'", "[]", "[[1]]", "[{}]", "{ a = 1 }", "2020-01-01"]


def test_any_value_in_any_place_loads_or_is_refused(load):
    @given(st.sampled_from(PLACES))
    def check(place):
        for value in VALUES:
            try:
                assert all(isinstance(point.faults(), list) for point in load(place + value))
            except kofn.InputError as error:
                assert "s.toml" in str(error)

    check()
