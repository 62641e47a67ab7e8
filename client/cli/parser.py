"""The argument parser, and the options that several commands share."""

import argparse
import sys
from collections.abc import Callable
from typing import Any, BinaryIO

from kofn.common.options import DEVICES

Args = argparse.Namespace


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A fixed width spares every command the import of shutil, which only measures the terminal.
        options["formatter_class"] = lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100)
        super().__init__(allow_abbrev=False, **options)

    def runs(self, run: Callable[[Args], None], *examples: str, reports: bool = True) -> None:
        """Set the command's function and the examples in its help, and give it --json if it reports."""
        self.set_defaults(run=run, json=False)
        self.epilog = "examples:\n" + "\n".join(f"  {example}" for example in examples)
        if reports:
            self.add_argument("--json", action="store_true", help="report as JSON")

    def add_force(self) -> None:
        self.add_argument("--force", action="store_true", help="overwrite files that exist")

    def add_device(self, default: str | None = "auto") -> None:
        self.add_argument("--device", choices=DEVICES, default=default, help="where networks and decoding run")

    def add_scheme(self, default: str | None = "shamir") -> None:
        from kofn.common.schemes import SCHEMES

        self.add_argument("-k", "--threshold", type=int, metavar="K", help="how many shares recover the secret")
        self.add_argument("--scheme", choices=SCHEMES, default=default, help="how to share it (default: shamir)")
        self.add_argument(
            "--cover",
            action="append",
            default=[],
            metavar="PHOTO",
            help="hide the shares in this photo; repeatable",
        )
        self.add_argument("--binary", action="store_true", help="visual: keep only black and white")

    def add_recovery_output(self) -> None:
        self.add_argument("-o", "--output", required=True, metavar="FILE", help="where the secret goes; - for stdout")
        self.add_argument("--payload", action="store_true", help="nmf: write the code's bytes, not its picture")
        self.add_argument("--report", metavar="FILE.png", help="stego: draw the faces and their decoded codes")
        self.add_force()


def source(name: str) -> str | BinaryIO:
    return sys.stdin.buffer if name == "-" else name


def target(name: str) -> str | BinaryIO:
    return sys.stdout.buffer if name == "-" else name
