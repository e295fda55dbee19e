"""The scheduler's measurements, kept in the workspace so that the next start need not repeat them."""

from __future__ import annotations

import json
import math
import platform
import warnings

from onert_py.errors import OptionError
from onert_py.options import Options
from onert_py.support.atomic_files import write_to_workspace

FILE_NAME = "scheduler_times.json"
VERSION = 1


class TimeTable(dict[str, float]):
    """Seconds, by what was timed. The file has one such table for each machine and set of options."""

    def __init__(self, options: Options) -> None:
        self._path = options.workspace / FILE_NAME
        self._section = f"{platform.node()} threads={options.threads} device={options.device} fp16={options.fp16}"
        self._stored = {} if options.profiling_mode else self._read().get(self._section, {})
        super().__init__(self._stored)

    def save(self) -> None:
        if self == self._stored:
            return
        tables = self._read()
        tables[self._section] = tables.get(self._section, {}) | self
        try:
            write_to_workspace(self._path, json.dumps({"version": VERSION, "seconds": tables}, indent=1))
        except OptionError as error:
            warnings.warn(f"the scheduler will have to measure again: {error}", stacklevel=1)

    def _read(self) -> dict[str, dict[str, float]]:
        """A file that is missing, damaged or of another version reads as empty."""
        try:
            content = json.loads(self._path.read_bytes())
            tables = content["seconds"] if content["version"] == VERSION else {}
            return {
                section: {key: seconds for key, seconds in table.items() if 0 <= seconds < math.inf}
                for section, table in tables.items()
            }
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}
