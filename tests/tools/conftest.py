import json
from dataclasses import dataclass

import pytest

from onert_py.compiler import backend_manager
from onert_py.tools.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def complaints(self):
        """Most test models have no metadata, and would otherwise all be warned about."""
        return [line for line in self.err.splitlines() if "warning: the model does not say" not in line]


class Command:
    """onert-py, run in this process."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments):
        return Outcome(main([str(argument) for argument in arguments]), *self._capsys.readouterr())

    def text(self, *arguments, code=0):
        outcome = self(*arguments)
        assert (outcome.code, outcome.complaints) == (code, [])
        return outcome.out

    def json(self, *arguments, code=0):
        return json.loads(self.text(*arguments, "--json", code=code), parse_constant=pytest.fail)

    def error(self, *arguments):
        """The one line with which it refuses."""
        outcome = self(*arguments)
        assert (outcome.code, outcome.out, len(outcome.complaints)) == (2, "", 1)
        return outcome.err


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture
def plant(monkeypatch):
    """Makes a class the backend named 'faulty'."""
    find = backend_manager._backend_class
    return lambda bad: monkeypatch.setattr(
        backend_manager, "_backend_class", lambda n: bad if n == "faulty" else find(n)
    )
