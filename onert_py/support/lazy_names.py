"""Packages whose modules are only imported when a name of theirs is used, since a start pays for each."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy_names(package: str, **modules: str) -> Callable[[str], Any]:
    """The package's __getattr__. Each keyword is a module, and has the names that it gives, parted by spaces."""
    homes = {name: module for module, names in modules.items() for name in (module, *names.split())}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package}.{homes[name]}")
        return vars(sys.modules[package]).setdefault(name, module if name in modules else getattr(module, name))

    return find
