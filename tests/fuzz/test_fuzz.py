import random
import re
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from tests.fuzz import fields, targets

EDGES = [b"\0", b"\x01", b"\x7f", b"\x80", b"\xff", b"\xff" * 8, b"\xff" * 9 + b"\x01"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    with closing(targets.Targets(tmp_path_factory.mktemp("fuzz"))) as made:
        tracemalloc.start()
        yield made
        tracemalloc.stop()


def mutated(rng, name, seeds):
    data = bytearray(rng.choice(seeds))
    for _ in range(rng.randint(1, 3)):
        if name in fields.KINDS and rng.random() < 0.7:
            data[:] = fields.mutated(rng, fields.KINDS[name], bytes(data))
            continue
        at, other = rng.randrange(len(data) + 1), rng.choice(seeds)
        piece = rng.choice([rng.randbytes(1), rng.choice(EDGES), other[rng.randrange(len(other)) :][:40], b""])
        data[at : at + rng.choice([len(piece), len(piece), 0, 5])] = piece
    return bytes(data)


@pytest.mark.parametrize("name", targets.NAMES)
def test_seeded_mutations_are_taken_or_refused_cleanly(made, name):
    rng, target, seeds = random.Random(name), getattr(made, name), made.seeds[name]
    assert any(targets.run(target, seed) for seed in seeds)
    assert {targets.run(target, mutated(rng, name, seeds)) for _ in range(400)} == {True, False}


def test_a_large_allocation_is_a_finding(made):
    with pytest.raises(AssertionError, match="bytes of memory"):
        targets.run(lambda data: bytearray(data[0] << 20), b"\x10")


def test_atheris_is_guided_by_the_products_code(tmp_path):
    pytest.importorskip("atheris")
    command = [sys.executable, "-m", "tests.fuzz", "request", "-seed=1", "-runs=1500", f"-artifact_prefix={tmp_path}/"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stdout + done.stderr
    first, last = (int(re.search(rf"{stage}\s+cov: (\d+)", done.stderr)[1]) for stage in ("INITED", "DONE"))
    assert 100 < first < last
