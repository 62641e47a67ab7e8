"""The manual against the product: examples run, commands parse, links lead somewhere."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import zxingcpp
from matplotlib import cbook
from PIL import Image, ImageEnhance

from kofn import LocalCluster
from kofn.cli.main import build_parser
from tests.command import kofn_command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (line.removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines())
    return [line for line in lines if line.startswith("kofn ")]


def words(line):
    return shlex.split(re.split(r" [|><&] ", line)[0], comments=True)[1:]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster.create(tmp_path_factory.mktemp("docs") / "net", users=["alice", "bob", "carol"]) as cluster:
        yield cluster


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("key.pem", "pay.db", "code.txt", "wallet.key", "pin.txt"):
        Path(name).write_text(name)
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    for place, name in enumerate(["a1", "a2", "a3", "a4", "a5", "selfie", "beach", "alps", "holiday"]):
        ImageEnhance.Brightness(portrait).enhance(0.8 + place / 25).save(f"{name}.jpg")
    shutil.copy("alps.jpg", "alps.heic")
    portrait.resize((40, 48)).save("scan.png")
    Image.fromarray(zxingcpp.create_barcode("hello", zxingcpp.BarcodeFormat.QRCode).to_image(scale=4)).save("code.png")
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_console_sessions_run(page, desk, cluster):
    (desk / "net").symlink_to(cluster.folder)
    environment, request = {**os.environ, "KOFN_PROFILE": "net/users/admin"}, None
    for line in commands("".join(blocks(page, "console"))):
        waits = "exits 5" in line
        arguments = [request if word == "ID" else word for word in words(line)]
        done = kofn_command(*arguments, *["--json"] * waits, status=5 * waits, env=environment)
        request = json.loads(done.stdout)["request"] if waits else request
    originals = {Path(name).read_bytes() for name in ("key.pem", "pay.db", "code.txt")}
    recovered = [path.read_bytes() for pattern in ("*.out", "*.back", "out.*") for path in desk.glob(pattern)]
    assert recovered
    assert set(recovered) <= originals
    with cluster.client() as admin:
        if "root-key" in [secret.name for secret in admin.list()]:
            admin.delete("root-key")


@pytest.mark.parametrize("name", ["nmf", "photos", "stego", "visual"])
def test_each_schemes_first_example_runs(name, desk):
    page = ROOT / f"docs/{name}.md"
    before, lines = set(desk.iterdir()), commands(re.search(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S)[1])
    for line in lines:
        if words(line)[0] in ("split", "combine", "inspect"):
            kofn_command(*words(line))
    assert len(set(desk.iterdir()) - before) >= 2


@pytest.mark.parametrize("name", ["README.md", "docs/python.md"])
def test_python_examples_run(name, desk, cluster):
    (desk / "net").symlink_to(cluster.folder)
    code = "".join(blocks(ROOT / name, "python"))
    assert "assert" in code
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_resolve(page):
    parser = build_parser()
    for line in commands("".join(blocks(page, r"\w*"))):
        assert parser.parse_args(words(line)).run, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
