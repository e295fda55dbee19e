"""Choosing a subcommand, and what all of them share: --json, errors and exit codes."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

import onert_py
from onert_py.errors import OnertError, OptionError
from onert_py.tools.commands import COMMANDS
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import printable, progress

DIFFERENT, BAD_INPUT = 1, 2
_OPTIONAL_PACKAGES = {"PIL": "pillow", "h5py": "h5py"}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit
        return 128 + signal.SIGPIPE
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL_PACKAGES:
            raise
        _say(f"error: this kind of file needs a package that is missing; pip install {_OPTIONAL_PACKAGES[error.name]}")
    except OnertError as error:
        _say(f"error: {error}")
    return BAD_INPUT


def onert_run() -> int:
    return main(["run", *sys.argv[1:]])


def _dispatch(argv: Sequence[str]) -> int:
    parser = _Parser(prog="onert-py", description=onert_py.__doc__)
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in argv[:1]:
            command = import_module(f"onert_py.tools.commands.{name.replace('-', '_')}")
            subparser.add_argument("--json", action="store_true", help="print the report as JSON")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    with nullcontext() if hasattr(command, "PRINTS_AS_IT_WORKS") else progress(f"onert-py {args.command}"):
        report: Report = command.execute(args)
    (_show_json if args.json else command.show)(report)
    sys.stdout.flush()
    return 0 if report.get("passed", True) else DIFFERENT


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, **inherited: bool) -> None:
        # An abbreviation would stop working as soon as a new flag starts the same way.
        super().__init__(prog, description=description, allow_abbrev=False)
        self.add_argument("--version", action="version", version=f"onert-py {onert_py.__version__}")

    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message} (see {self.prog} --help)")


def _show_json(report: Report) -> None:
    import json

    # JSON has no numbers for NaN and the infinities, so they become strings.
    print(json.dumps(json.loads(json.dumps(report), parse_constant=str), indent=2))


def _say(message: str) -> None:
    print(f"onert-py: {printable(message)}", file=sys.stderr)
