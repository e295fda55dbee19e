"""Give the C library damaged descriptions, under sanitizers: `python -m scripts.fuzz_c_library FIRST COUNT`.

Many ask for too much memory, so warnings of failed allocations are no faults.
"""

import argparse
import tempfile
from pathlib import Path

from tests.c_library.building import SANITIZED, Build
from tests.c_library.fuzzing import campaign
from tests.c_library.models import MODELS, package_and_runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        packages = [package_and_runs(model, Path(name))[0] for model in MODELS]
        numbers = range(arguments.first, arguments.first + arguments.count)
        totals = campaign(Build(Path(name), SANITIZED), packages, numbers)
    for verdict, count in sorted(totals.items()):
        print(f"{count:8} {verdict}")
    return any(verdict.startswith("FAULT") for verdict in totals)


if __name__ == "__main__":
    raise SystemExit(main())
