"""The entry point: picks the command, runs it, and turns errors into one line and an exit status."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kofn import __version__
from kofn.cli import output
from kofn.cli.parser import Parser
from kofn.common import errors, system

# Command: (module, summary). The module's function `add_COMMAND(parser)` declares its arguments.
COMMANDS = {
    "split": ("offline", "split a file into n shares, of which any k recover it"),
    "combine": ("offline", "recover a secret from share files"),
    "inspect": ("offline", "check one share and show what it is"),
    "lab": ("lab", "train the networks, reproduce the papers, check for leaks"),
}

_EXIT_STATUS = (
    (errors.InputError, 2),
    (errors.NotEnoughError, 3),
    (errors.RefusedError, 4),
    (errors.PendingError, 5),
    (errors.Error, 1),
)


def build_parser(only: str | None = None) -> Parser:
    """The whole parser, or just enough of it for one command, which starts faster."""
    parser = Parser(prog="kofn", description="Put a secret under the control of n holders; any k can recover it.")
    parser.add_argument("--version", action="version", version=f"kofn {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog="kofn")
    for name, (module, summary) in COMMANDS.items():
        if only in (None, name):
            command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
            getattr(import_module(f"kofn.cli.{module}"), f"add_{name}")(command)
    return parser


def run(argv: Sequence[str]) -> int:
    args = build_parser(argv[0] if argv and argv[0] in COMMANDS else None).parse_args(argv)
    try:
        with system.explained():
            args.run(args)
            sys.stdout.flush()
    except errors.Error as error:
        return _fail(args, error)
    except KeyboardInterrupt:
        output.say("kofn: interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _fail(args: argparse.Namespace, error: errors.Error) -> int:
    status = next(status for kind, status in _EXIT_STATUS if isinstance(error, kind))
    output.say(f"kofn: {error}")
    pending = {"request": error.request} if isinstance(error, errors.PendingError) else {}
    output.result(args, {**getattr(args, "partial", {}), "error": str(error), "status": status, **pending})
    return status


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:]))
