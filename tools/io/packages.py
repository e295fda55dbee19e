"""Writing an nnpackage, and what the commands need from one besides its graph."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from onert_py.errors import OptionError
from onert_py.ir import Array
from onert_py.loaders.manifest import Manifest
from onert_py.loaders.package import open_package
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.io.files import destination, partial_beside, write_files
from onert_py.tools.io.tensor_files import read_h5
from onert_py.tools.report import Report

INPUTS, EXPECTED = "metadata/tc/input.h5", "metadata/tc/expected.h5"
CASE_TOLERANCE = 0.001
"""Absolute, as in onert's package test. An output also passes by compare's rule, which suits large values."""


def require_new_package(path: Path) -> None:
    if os.path.lexists(path):
        raise OptionError(f"{path} exists; remove it, or choose another name")
    destination(path)


def write_package(path: Path, files: Mapping[str, bytes]) -> None:
    """A folder, or a zip if the name says so. It appears whole or not at all."""
    (_write_zip if path.suffix.lower() == ".zip" else _write_folder)(path, files)


def _write_zip(path: Path, files: Mapping[str, bytes]) -> None:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    write_files({path: buffer.getvalue()})


def _write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    import shutil

    partial = partial_beside(path)
    try:
        for name, content in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            (partial / name).write_bytes(content)
        partial.rename(path)
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror}") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def require_uncompiled(path: str) -> None:
    if (package := open_package(path)) and "bulk" in Manifest.read(package).model_types:
        raise OptionError(f"{path} is compiled already; this command needs the model that it was made from")


def case_files(path: str) -> dict[str, bytes]:
    """None unless it is a package with a test case."""
    package = open_package(path)
    return {name: package.read(name) for name in (INPUTS, EXPECTED) if package.has(name)} if package else {}


def read_case(path: str, name: str) -> list[Array]:
    package = open_package(path)
    if package is None or not package.has(name):
        raise OptionError(f"{path} is not a package with {name}; make one with onert-py pack --test_case")
    return read_h5(package.read(name), f"{name} in {path}")


def check_case(outputs: Sequence[Array], expected: Sequence[Array]) -> Report:
    failures = []
    if len(outputs) != len(expected):
        failures.append(f"there are {len(outputs)} outputs, but {len(expected)} are expected")
    for position, (ours, right) in enumerate(zip(outputs, expected)):
        if (ours.shape, ours.dtype) != (right.shape, right.dtype):
            failures.append(f"output {position} is {ours.dtype} {ours.shape}, not {right.dtype} {right.shape}")
            continue
        is_float = ours.dtype.kind in "fc"
        close = np.isclose(ours, right, rtol=0, atol=CASE_TOLERANCE, equal_nan=True) if is_float else ours == right
        if not close.all() and not deviation([ours], [right], TOLERANCE).equal:
            error = np.abs(ours[~close].astype(complex) - right[~close]).max()
            failures.append(f"output {position} is off by up to {error:.3g}")
    return {"passed": not failures, "failures": failures}
