"""Reading a package of version 1 as a Program: each Bulk op is a graph of one stage, with one plan."""

from __future__ import annotations

import json
import math
import zlib
from itertools import accumulate

import numpy as np

from onert_py.ir import Array
from onert_py.ir.arithmetic import SIZE, SUM
from onert_py.ir.program import CODE, FIRST_BUFFER, WEIGHTS, Fields, Program, cut_name, damage, too_new
from onert_py.loaders.package import Package

_STATE = "bulk"
"""The variable that holds, as bytes, the state of all the Bulk ops."""


def migrated(package: Package, path: str) -> Program:
    old: Fields = json.loads(package.read(path))
    if old["version"] > 1:
        raise too_new(package.name, old["version"])
    if old.pop("checksum") != zlib.crc32(json.dumps(old, sort_keys=True, separators=(",", ":")).encode()):
        raise damage(f"{path} in {package.name}")

    def checked(name: str) -> Array:
        content = package.aligned(name)
        if [content.size, zlib.crc32(content.data)] != old["files"][name]:
            raise damage(f"{name} in {package.name}")
        return content

    ops, source = [op | {"graph": number} for number, op in enumerate(old["ops"])], old["source"]
    signature = {key: old[key] for key in ("inputs", "outputs", "metadata")}
    signature |= {"name": old["signature"], "variables": [_STATE]}
    description = {key: old[key] for key in ("architecture", "features", "routines")} | {
        "pool": old["sizes"]["pool"],
        "signatures": [signature if source else ops[0] | signature],
        "variables": {
            _STATE: {"area": WEIGHTS, "offset": old["state"][0], "dtype": "uint8", "shape": old["state"][1:]}
        },
        "source": source and dict(zip(("name", "size", "checksum"), (source, *old["files"][source]))),
        "ops": ops,
        "graphs": {
            str(threads): {cut_name(op["graph"]): _graph(op, op["launches"][str(threads)], old["sizes"]) for op in ops}
            for threads in old["threads"]
        },
    }
    return Program(package.name, description, checked("code.bin"), checked("weights.bin"))


def _graph(op: Fields, launches: list[Fields], sizes: Fields) -> Fields:
    values = list(range(len(op["inputs"]) + len(op["outputs"])))
    ends = {"inputs": values[: len(op["inputs"])], "outputs": values[len(op["inputs"]) :]}
    stage = {"kind": "stage", "steering": [], "plans": [_plan(op, launches, sizes)], **ends}
    expected = [(at, tensor["shape"]) for at, tensor in enumerate(op["inputs"])]
    return {"constants": [], "steps": [stage], "updated": [], "expected": expected, **ends}


def _plan(op: Fields, launches: list[Fields], sizes: Fields) -> Fields:
    """The buffers are the arena, and then each tensor."""
    tensors, taken = [*op["inputs"], *op["outputs"]], len(op["inputs"])
    buffers = [sizes["arena"], *(math.prod(x["shape"]) * np.dtype(x["dtype"]).itemsize for x in tensors)]
    measures = [*buffers, *(extent for x in tensors for extent in x["shape"]), sizes["scratch"], sizes["shared"]]
    edges = list(accumulate((len(x["shape"]) for x in tensors), initial=len(buffers)))
    ends = [
        {"area": FIRST_BUFFER + 1 + at, "offset": 0, "dtype": x["dtype"], "shape": edges[at : at + 2]}
        for at, x in enumerate(tensors)
    ]
    arithmetic: list[list[object]] = [[SUM, [measure]] for measure in measures]
    for at, measure in enumerate(range(edges[0], edges[taken])):
        arithmetic += [SIZE, at], ["==", len(arithmetic), measure]
    areas = [CODE, WEIGHTS, FIRST_BUFFER, FIRST_BUFFER + len(buffers), *(end["area"] for end in ends)]
    return {
        "ranks": [len(x["shape"]) for x in op["inputs"]],
        "numbers": edges[taken] - edges[0],
        "arithmetic": arithmetic,
        "measures": list(range(len(measures))),
        "buffers": [False] * len(buffers),
        "variables": [_STATE],
        "inputs": ends[:taken],
        "outputs": ends[taken:],
        "launch_measures": len(measures) - 2,
        "registers": 0,
        "parameters": [],
        "guards": [],
        "launches": [
            each | {"table": [WEIGHTS, each["table"]], "regions": [(areas[x], at) for x, at in each["regions"]]}
            for each in launches
        ],
    }
