"""The files in which the runner leaves its inputs and outputs."""

from __future__ import annotations

import math
from argparse import Namespace, _ArgumentGroup
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onert_py.errors import InputError, OptionError
from onert_py.interface import TensorInfo
from onert_py.ir import Array
from onert_py.tools.arguments import shape_list, size_list
from onert_py.tools.io import tensor_files
from onert_py.tools.io.files import destination
from onert_py.tools.io.inputs import Feed


def add_dump_arguments(group: _ArgumentGroup) -> None:
    flag = group.add_argument
    flag("-d", "--dump", type=destination, metavar="FILE", help="write the outputs as .npy, .npz or else HDF5")
    flag("--dump:raw", dest="dump_raw", type=Path, metavar="P", help="write the outputs to P.0, P.1, ...")
    flag("--dump_input:raw", dest="dump_input", type=Path, metavar="P", help="write the inputs likewise")
    flag("--output_shape", type=shape_list, default={}, metavar="JSON", help="the shapes to dump the outputs in")
    flag("--output_sizes", type=size_list, default={}, metavar="JSON", help="limits in bytes, as in '[0, 40]'")


def dump_files(
    args: Namespace, infos: Sequence[TensorInfo], feeds: Sequence[Feed], results: Sequence[list[Array]]
) -> dict[Path, bytes]:
    outputs = _stacked(results) if args.dump or args.dump_raw else results[0]
    if (last := max([*args.output_sizes, *args.output_shape], default=-1)) >= len(outputs):
        raise OptionError(f"there is no output {last}; the model has {len(outputs)}, counted from 0")
    for at, size in args.output_sizes.items():
        if outputs[at].nbytes > size:
            raise OptionError(f"output {at} has {outputs[at].nbytes} bytes, but --output_sizes allows {size}")
    for at, shape in args.output_shape.items():
        if outputs[at].size != math.prod(shape):
            raise OptionError(f"output {at} is {list(outputs[at].shape)}, so --output_shape cannot make it {shape}")
    files = {}
    if args.dump:
        shaped = [array.reshape(args.output_shape.get(at, array.shape)) for at, array in enumerate(outputs)]
        files[args.dump] = tensor_files.dump_content(args.dump, [info.name for info in infos], shaped)
    if args.dump_raw:
        files |= tensor_files.raw_files(args.dump_raw, outputs)
    if args.dump_input:
        files |= tensor_files.raw_files(args.dump_input, _stacked(feeds))
    return files


def _stacked(windows: Sequence[list[Array]]) -> list[Array]:
    """The windows of a sound, or the files of a folder, along a new first axis."""
    if len({tuple(array.shape for array in window) for window in windows}) > 1:
        raise InputError("the windows or files give arrays of different shapes, so they cannot be dumped as one")
    return windows[0] if len(windows) == 1 else [np.stack(arrays) for arrays in zip(*windows)]
