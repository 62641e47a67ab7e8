"""The quick checks as users run them. Luck fails one outcome with a probability under FALSE_ALARM."""

import json

import pytest
from PIL import Image

from kofn.cli.main import run
from kofn.lab import COMMANDS
from tests.command import kofn_command

CHECKS = {"shamir": 2, "nmf": 3, "visual": 2, "stego": 2, "face": 3}


@pytest.mark.parametrize("subject", COMMANDS["leak"][1])
def test_each_check_succeeds_against_its_control_and_not_against_kofn(subject, tmp_path, capsys):
    assert run(["lab", "leak", subject, "--quick", "--json", "-o", str(tmp_path / "leak.png")]) == 0
    rows = json.loads(capsys.readouterr().out)["checks"]
    ours, controls = ([row for row in rows if row["form"].startswith("kofn") == own] for own in (True, False))
    assert {row["verdict"] for row in ours} == {"at chance"}
    assert {row["verdict"] for row in controls} == {"leaks"}
    checks = {row["check"] for row in ours}
    assert checks == {row["check"] for row in controls}
    assert len(checks) == CHECKS[subject]
    assert all(row["from"] <= row["right %"] <= row["to"] for row in rows)
    with Image.open(tmp_path / "leak.png") as drawn:
        assert (drawn.format, drawn.size) == ("PNG", (760, 608))


def test_the_command_prints_a_table_and_needs_no_data(tmp_path):
    done = kofn_command("lab", "leak", "face", "--quick", "--seed", 7, cwd=tmp_path)
    assert done.stdout.count(b"at chance\n") == 3
    assert not list(tmp_path.iterdir())


def test_a_drawing_replaces_a_file_only_by_force(tmp_path, capsys):
    (tmp_path / "mine.png").write_bytes(b"mine")
    assert run(["lab", "leak", "nmf", "-o", str(tmp_path / "mine.png")]) == 2
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / "mine.png").read_bytes() == b"mine"


@pytest.mark.parametrize("seed", [-1, 2**32])
def test_a_seed_out_of_range_is_refused(seed, capsys):
    assert run(["lab", "leak", "shamir", f"--seed={seed}"]) == 2
    assert "--seed must be" in capsys.readouterr().err
