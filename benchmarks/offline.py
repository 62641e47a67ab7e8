"""`split` and `combine`, 3 of 5, as whole commands on files in memory, beside gfsplit and age with zfec."""

import sys
from pathlib import Path

from benchmarks.measure import KOFN, MIB, command, command_megabytes, compared, race, random_file, remove, scratch, tool

_SPLIT = ("-k", 3, "-n", 5)


def run(quick: bool) -> dict[str, object]:
    with scratch(in_memory=True) as folder:
        results: dict[str, object] = {"small": _small(folder, 10 if quick else 60)}
        results |= _large(folder, (128 if quick else 1024) * MIB, 1 if quick else 3)
    with scratch(in_memory=False) as folder:
        results["peak memory, MB"] = [_memory(folder, size * MIB) for size in ((50, 500) if quick else (500, 5120))]
    return results


def _last_three(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern))[-3:]


def _small(folder: Path, rounds: int) -> list[dict[str, object]]:
    secret, shares, out = random_file(folder / "key", 32), folder / "small", folder / "key.out"
    floors = {
        "python, importing cryptography's AES-GCM": "from cryptography.hazmat.primitives.ciphers.aead import AESGCM",
        "python, importing only cryptography": "import cryptography",
    }
    floor = {name: lambda code=code: command(sys.executable, "-c", code) for name, code in floors.items()}
    split = race({"kofn": lambda: command(KOFN, "split", secret, *_SPLIT, "-o", shares, "--force"), **floor}, rounds)
    three = _last_three(shares, "*")
    combine = race({"kofn": lambda: command(KOFN, "combine", *three, "-o", out, "--force"), **floor}, rounds)
    assert out.read_bytes() == secret.read_bytes()
    return compared("split 32 B", split) + compared("combine 32 B", combine)


def _large(folder: Path, size: int, rounds: int) -> dict[str, object]:
    secret, out, key = random_file(folder / "secret", size), folder / "out", folder / "age.key"
    homes = {name: folder / f"by-{place}" for place, name in enumerate(("kofn", "age, zfec", "gfsplit"))}
    ours, zfec, gf = homes.values()
    splits = {"kofn": lambda: command(KOFN, "split", secret, *_SPLIT, "-o", ours)}
    combines = {"kofn": lambda: command(KOFN, "combine", *_last_three(ours, "*"), "-o", out)}
    if tool("age") and tool("zfec"):
        command("age-keygen", "-o", key)
        splits["age, zfec"] = lambda: (
            command("age", "-e", "-i", key, "-o", zfec / "sealed", secret),
            command("zfec", "-q", "-k", 3, "-m", 5, "sealed", cwd=zfec),
        )
        combines["age, zfec"] = lambda: (
            command("zunfec", "-o", zfec / "sealed", *_last_three(zfec, "*.fec")),
            command("age", "-d", "-i", key, "-o", out, zfec / "sealed"),
        )
    if tool("gfsplit"):
        splits["gfsplit"] = lambda: command("gfsplit", "-n", 3, "-m", 5, secret, gf / "share")
        combines["gfsplit"] = lambda: command("gfcombine", "-o", out, *_last_three(gf, "*"))

    def empty(name: str) -> None:
        remove(homes[name])
        homes[name].mkdir()

    def check_and_clear(_: str = "") -> None:
        if out.exists():
            command("cmp", out, secret)
        remove(out, zfec / "sealed")

    rows = compared(f"split {size // MIB} MiB", race(splits, rounds, empty), size)
    rows += compared(f"combine {size // MIB} MiB", race(combines, rounds, check_and_clear), size)
    check_and_clear()
    over = (ours / "share-5.kofn").stat().st_size / (size / 3) - 1
    return {
        "large": rows,
        "peers not installed": sorted(homes.keys() - splits.keys()),
        "share over size/k, %": over * 100,
    }


def _memory(folder: Path, size: int) -> dict[str, object]:
    secret, shares, out = random_file(folder / "secret", size), folder / "shares", folder / "out"
    row = {
        "MiB": size // MIB,
        "split": command_megabytes("split", secret, *_SPLIT, "-o", shares),
        "combine": command_megabytes("combine", *_last_three(shares, "*"), "-o", out),
    }
    command("cmp", out, secret)
    remove(secret, shares, out)
    return row
