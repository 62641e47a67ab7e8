import shutil
import sys
import zipfile

import pytest

from tests.deploy import dockerfile
from tests.deploy.machines import ROOT, output


@pytest.mark.parametrize("stage", ["participant", "full", "cuda"])
def test_no_image_runs_as_root(stage):
    assert dockerfile.stages()[stage]["USER"] == "10001:10001"


def test_the_build_context_makes_a_whole_wheel(tmp_path):
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, tmp_path)
    assert (tmp_path / "constraints.txt").exists()
    output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", "wheel", ".", cwd=tmp_path)
    (wheel,) = (tmp_path / "wheel").glob("kofn-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"kofn/participant/service.py", "kofn/simulator/scenarios/tour.toml"} <= set(archive.namelist())
