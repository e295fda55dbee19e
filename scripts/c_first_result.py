"""Time a C program's way to its first result, and weigh it: `python -m scripts.c_first_result MODEL...`.

It prints rows for docs/c-library.md, and fails if a first result takes over 3 runs' time, or if the process holds over
3 MB beside the weights and the arena.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from onert_py.ir.arithmetic import Arithmetic
from tests.backends.bulk.packages import program_of
from tests.c_library.building import Build, compiled_by_command

MOST_RUNS, MOST_OTHER_MB = 3, 3
STARTS = 15


def arena_bytes(program, threads):
    """Of a package that has one stage, with fixed shapes."""
    (signature,) = program.description["signatures"]
    (stage,) = program.description["graphs"][str(threads)][str(signature["graph"])]["steps"]
    (plan,) = stage["plans"]
    extents = [extent for each in signature["inputs"] for extent in each["shape"]]
    return sum(Arithmetic(plan["arithmetic"], plan["measures"]).compiled()(extents)[: len(plan["buffers"])])


def one_start(command, threads):
    """Milliseconds to the first result from the spawn and from main, those of a later run, and the peak in MB."""
    environment = os.environ | {"NUM_THREADS": str(threads)}
    spawned = time.monotonic()
    entered, finished, run, peak_kib = map(float, subprocess.check_output(command, env=environment).split())
    return (finished - spawned) * 1e3, (finished - entered) * 1e3, run * 1e3, peak_kib * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    models, has_failed = parser.parse_args().models, False
    print("| Model | Threads | One run | First result | In runs | From `main` | Peak | Weights | Arena | The rest |")
    print("|---" * 10 + "|")
    with tempfile.TemporaryDirectory() as name:
        timer = Build(Path(name), ["-O2"]).linked("timer", Path(__file__).with_suffix(".c"))
        for number, model in enumerate(models):
            package = compiled_by_command(model, Path(name) / str(number))
            program = program_of(package)
            for threads in (1, 2):
                starts = [one_start([timer, package], threads) for _ in range(STARTS)]
                first, from_main, run, peak = np.median(starts, axis=0)
                weights, arena = program.weights.size / 1e6, arena_bytes(program, threads) / 1e6
                rest = peak - weights - arena
                times = f"{run:.1f} ms | {first:.1f} ms | {first / run:.1f} | {from_main:.1f} ms"
                sizes = " | ".join(f"{size:.1f} MB" for size in (peak, weights, arena, rest))
                print(f"| {model.stem} | {threads} | {times} | {sizes} |", flush=True)
                has_failed |= first > MOST_RUNS * run or rest > MOST_OTHER_MB
    return int(has_failed)


if __name__ == "__main__":
    raise SystemExit(main())
