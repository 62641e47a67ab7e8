"""Every scheme and carrier through the real services: deal, recover, reshare, export."""

import io

import numpy as np
import pytest
from PIL import Image

import kofn
from tests.command import kofn_command, kofn_json
from tests.network.tools import problems


def picture(seed, size):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC).save(file, "PNG")
    return file.getvalue()


def pixels(data):
    return Image.open(io.BytesIO(data)).tobytes()


def exported(cluster, name, nodes, folder, *options):
    for node in nodes:
        kofn_command("export", cluster.node(node), name, "-o", folder, *options)
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("secret", [b"\0PIN=482913", b"longer than a face can hold " * 9000], ids=["short", "sealed"])
def test_stego(cluster, alice, name, secret, tmp_path):
    alice.deal(name, secret, threshold=3, scheme="stego")
    cluster.corrupt("p2", name)
    arguments = ("-o", tmp_path / "out", "--report", tmp_path / "report.png", "--profile", cluster.user("alice"))
    verdicts = {each["source"]: each for each in kofn_json("recover", name, *arguments)["verdicts"]}
    assert (tmp_path / "out").read_bytes() == secret
    assert sum(each["status"] == "good" and each["match"] > 0.95 for each in verdicts.values()) >= 3
    assert verdicts["p2"]["status"] != "good"
    assert Image.open(tmp_path / "report.png").format == "PNG"
    alice.reshare(name, 2)
    files = exported(cluster, name, ["p2", "p5"], tmp_path / "faces")
    assert files == ["sealed.kofn"] * (len(secret) > 16) + ["share-2.png", "share-5.png"]
    assert kofn.combine(path.read_bytes() for path in (tmp_path / "faces").iterdir()) == secret


def test_nmf(cluster, alice, name, tmp_path):
    assert alice.deal(name, b"otpauth://totp/x?secret=ABC", scheme="nmf").holders == ["p1", "p2", "p3", "p4", "p5"]
    symbol = alice.recover(name)
    assert alice.reshare(name, 3).holders == ["p1", "p2", "p3"]
    assert pixels(alice.recover(name)) == pixels(symbol)
    assert alice.recover(name, payload=True) == b"otpauth://totp/x?secret=ABC"
    assert [each.size for each in alice.list() if each.name == name] == [None]
    exported(cluster, name, ["p1", "p2", "p3"], tmp_path)
    assert kofn_command("combine", tmp_path, "--payload", "-o", "-").stdout == b"otpauth://totp/x?secret=ABC"
    cluster.kill("p3")
    with pytest.raises(kofn.NotEnoughError):
        alice.recover(name)


def test_visual(alice, name):
    secret = picture(1, (70, 50))
    assert alice.deal(name, secret, scheme="visual").holders == ["p1", "p2"]
    alice.reshare(name, holders=["p4", "p5"])
    assert pixels(alice.recover(name)) == pixels(secret)


def test_covers_are_kept_through_a_repair(cluster, alice, name, tmp_path):
    alice.deal(name, b"under cover", threshold=2, covers=[picture(2, (320, 240)), picture(3, (200, 300))])
    cluster.corrupt("p1", name)
    alice.repair(name)
    report = kofn.Report()
    assert alice.recover(name, report=report) == b"under cover"
    assert "bad" not in problems(report).values()
    assert exported(cluster, name, ["p1", "p4"], tmp_path) == ["share-1.jpg", "share-4.jpg"]
    assert kofn_command("combine", tmp_path, "-o", "-").stdout == b"under cover"


def test_export_on_paper(cluster, alice, name, tmp_path):
    alice.deal(name, b"printed", threshold=2)
    assert exported(cluster, name, ["p3", "p5"], tmp_path, "--paper") == ["share-3.pdf", "share-5.pdf"]
    assert kofn_command("combine", tmp_path, "-o", "-").stdout == b"printed"


def test_a_secret_that_the_scheme_cannot_take_is_refused_and_nothing_is_dealt(alice, name):
    with pytest.raises(kofn.InputError):
        alice.deal(name, picture(4, (90, 90)), scheme="nmf")
    with pytest.raises(kofn.NotFoundError):
        alice.recover(name)
