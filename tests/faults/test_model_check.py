"""Short versions of the shipped scenario `chaos`."""

import pytest

from tests.simulation import simulated


@pytest.mark.parametrize(
    ("seed", "shape", "clients", "kinds"),
    [
        (1, 'k = 3, n = 5, size = "1 KiB"', 1, ["crash", "crash", "partition", "corrupt"]),
        (3, 'k = 2, n = 4, size = "200 kB"', 3, ["crash", "hang", "slow", "partition", "corrupt", "stale", "lie"]),
    ],
    ids=["kill-partition-corrupt", "every-fault"],
)
def test_random_faults_lose_nothing_and_every_failure_is_explained(tmp_path, seed, shape, clients, kinds):
    run = simulated(
        tmp_path,
        f"""
        seed = {seed}
        cluster = {{ participants = 5, stall = 3 }}
        secrets = {{ {shape}, count = 5 }}
        random = {{ rate = 0.12, lasts = 4, nodes = "all", kinds = {kinds}, seconds = 0.5 }}
        [workload]
        operations = 100
        clients = {clients}
        mix = {{ recover = 8, deal = 1, replace = 4, reshare = 3, delete = 2 }}
        """,
    )
    assert run["violations"] == []
    assert {fault["kind"] for fault in run["faults"]} == set(kinds)
    assert {"dealer", "combiner"} <= {node for fault in run["faults"] for node in fault["nodes"]}
    assert run["results"]["served"] > 40
    assert sum(bool(operation["unfit"]) for operation in run["operations"]) > 20
