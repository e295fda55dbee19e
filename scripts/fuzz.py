"""Run damaged models: `python -m scripts.fuzz FIRST COUNT` prints each fault with its number, then the totals."""

import argparse
import os
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from tests.safety import stored_files
from tests.safety.fuzzing import Seeds, campaign

SECONDS = {"cpu": 2, "opencl": 20}
"""For one case, which may have to build its programs."""


def all_seeds():
    """The project's cases, and the smaller node tests of the onnx package."""
    seeds = Seeds.of_cases()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    for case in cases:
        inputs = [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in case.data_sets[0][0]]
        is_plain = all(isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" for x in inputs)
        if is_plain and len(case.model.graph.node) < 12 and sum(x.size for x in inputs) < 5000:
            seeds.onnx.append((case.model.SerializeToString(), inputs))
    return seeds


def stored_cases(numbers):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ONERT_PY_CACHE"] = folder
        yield from stored_files.campaign(Path(folder), Path(folder, "programs"), numbers)


def report(totals):
    """Print the counts by kind and verdict, and return whether there was a fault."""
    for (kind, verdict), count in sorted(totals.items()):
        print(f"{count:8} {kind:8} {verdict}", flush=True)
    return any(verdict.startswith("FAULT") for _, verdict in totals)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--backend", choices=SECONDS, default="cpu", help="the one to compare with reference")
    parser.add_argument("--every", "--cpu-every", type=int, default=5, help="compare every Nth case")
    parser.add_argument("--stored", action="store_true", help="damage cached Programs and packages instead")
    arguments = parser.parse_args()
    totals = Counter()
    numbers = range(arguments.first, arguments.first + arguments.count)
    if arguments.stored:
        cases = stored_cases(numbers)
    else:
        cases = campaign(all_seeds(), numbers, arguments.every, SECONDS[arguments.backend], arguments.backend)
    for number, kind, verdict in cases:
        totals[kind, verdict] += 1
        if verdict.startswith("FAULT"):
            print(number, kind, verdict, flush=True)
    return report(totals)


if __name__ == "__main__":
    raise SystemExit(main())
