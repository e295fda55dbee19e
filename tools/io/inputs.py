"""From --input and its companions to the arrays of each run."""

from __future__ import annotations

import math
import random
from argparse import ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from onert_py.errors import InputError
from onert_py.interface import InputChecker, TensorInfo
from onert_py.ir import DYNAMIC, Array, Shape
from onert_py.ir.types import smallest_shape
from onert_py.metadata import TensorMetadata
from onert_py.session import Session
from onert_py.tools.arguments import add_scaling_arguments, whole_number
from onert_py.tools.io.files import reading
from onert_py.tools.io.frames import read_frames
from onert_py.tools.io.media import read_image, read_sound

Feed = list[Array]
"""The inputs of one run."""
MADE_UP = ("zeros", "random")
_MOST_VARIED_VALUES = 1 << 24


def add_input_arguments(parser: ArgumentParser, takes_folder: bool = False) -> _ArgumentGroup:
    group = parser.add_argument_group("inputs (random unless given)")
    group.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a picture, .wav or .npy for one input, or a .npz for several; 'zeros' and 'random' stand for files too"
        + ("; or a folder of such files" if takes_folder else ""),
    )
    add_scaling_arguments(group)
    group.add_argument("--sample_rate", type=whole_number(1), metavar="HZ", help="resample sound to the model's rate")
    return group


def read_feeds(args: Namespace, session: Session) -> list[Feed]:
    """One feed, or one for each window of a long sound."""
    infos = session.inputs
    if not args.input:
        return [random_feed(infos)]
    windows: list[list[Array]] = []
    cameras = {camera.input: camera for camera in session.cameras}
    for info, about, source in zip(infos, session.metadata.inputs, _sources(args.input, infos)):
        if not isinstance(source, str):
            windows.append([source])
        elif source == "random":
            windows.append(random_feed([info], seed=len(windows)))
        elif source == "zeros":
            zero_point = info.quantization.zero_points.flat[0] if info.quantization else 0
            windows.append([np.full(concrete_shape(info), zero_point, info.dtype)])
        elif info.name in cameras and not source.lower().endswith(".npy"):
            windows.append(read_frames(Path(source), cameras[info.name], args.mean, args.std))
        else:
            windows.append(_read_file(Path(source), info, about, args))
    counts = {len(each) for each in windows} - {1}
    if len(counts) > 1:
        raise InputError(f"the sounds fill different numbers of windows ({sorted(counts)}); trim them to one length")
    checker = InputChecker(infos)
    return [checker.arrays([each[step % len(each)] for each in windows]) for step in range(max(counts, default=1))]


def _sources(specs: Sequence[str], infos: Sequence[TensorInfo]) -> list[str | Array]:
    """What each input was given. Whatever has no name goes to the remaining inputs, in order."""
    names = [info.name for info in infos]
    given: list[tuple[str, str | Array]] = []
    for spec in specs:
        if name := input_named_in(spec, names):
            given.append((name, spec[len(name) + 1 :]))
        elif "=" in spec and not Path(spec).exists():
            raise InputError(f"{spec} is neither a file nor NAME=FILE for one of the inputs {names}")
        elif spec.lower().endswith(".npz"):
            given += _read_npz(spec, names)
        else:
            given.append(("", spec))
    named = {names.index(name): source for name, source in given if name}
    unnamed = [source for name, source in given if not name]
    if len(named) + len(unnamed) < len(given):
        raise InputError("an input is given twice")
    if len(given) != len(infos):
        raise InputError(f"got {len(given)} inputs, but the model takes {len(infos)}: {', '.join(map(str, infos))}")
    return [named[at] if at in named else unnamed.pop(0) for at in range(len(infos))]


def input_named_in(spec: str, names: Sequence[str]) -> str:
    """The NAME of NAME=FILE, if any. The longest match wins, because names and paths may both contain '='."""
    return max((name for name in names if spec.startswith(f"{name}=")), key=len, default="")


def _read_npz(path: str, names: Sequence[str]) -> list[tuple[str, Array]]:
    with reading(path, "a NumPy archive"), np.load(path) as archive:
        if strangers := [key for key in archive if key not in names and not key.startswith("arr_")]:
            raise InputError(f"{path} holds arrays named {strangers}, but the inputs are {list(names)}")
        return [(key if key in names else "", archive[key]) for key in archive]


def _read_file(path: Path, info: TensorInfo, about: TensorMetadata, args: Namespace) -> list[Array]:
    match path.suffix.lower():
        case ".npy":
            with reading(path, "a NumPy array"), path.open("rb") as file:
                return [np.lib.format.read_array(file)]
        case ".wav":
            return read_sound(path, info, about, args.sample_rate)
    return [read_image(path, info, about, args.mean, args.std)]


def concrete_shape(info: TensorInfo) -> Shape:
    """The declared shape, with a dynamic batch as 1."""
    if info.shape is None or DYNAMIC in info.shape[1:]:
        raise InputError(f"input {info} has no fixed shape; give it a file, or a shape with --shape_prepare")
    return smallest_shape(info.shape)


def random_feed(infos: Sequence[TensorInfo], seed: int = 0) -> Feed:
    rng = np.random.default_rng(seed)
    return [_random_array(rng, concrete_shape(info), info) for info in infos]


def varied_feeds(infos: Sequence[TensorInfo], sizes: range, count: int) -> list[Feed]:
    """Random, at the smallest size, the largest, and then at random ones. Inputs agree on the size of each axis."""
    shapes = [info.shape for info in infos if info.shape is not None]
    dynamic = {axis for shape in shapes for axis, extent in enumerate(shape) if extent == DYNAMIC}
    if not dynamic or len(shapes) < len(infos):
        cure = "mark some with -1 in --shape_prepare, as in '[0, [1, -1]]'"
        raise InputError(f"--vary needs inputs with dynamic extents, not {', '.join(map(str, infos))}; {cure}")
    varied = sorted(dynamic - {0} or dynamic)  # a batch stays 1, unless nothing else can change

    def resized(info: TensorInfo, extents: Mapping[int, int]) -> TensorInfo:
        shape = (extents.get(axis, 1) if extent == DYNAMIC else extent for axis, extent in enumerate(info.shape or ()))
        return replace(info, shape=tuple(shape))

    smallest, largest = (dict.fromkeys(varied, size) for size in (sizes[0], sizes[-1]))
    if sum(math.prod(concrete_shape(resized(info, largest))) for info in infos) > _MOST_VARIED_VALUES:
        raise InputError(f"at the size {sizes[-1]} the inputs have over {_MOST_VARIED_VALUES:,} values; lower --vary")
    choices = random.Random(0)
    draws = [smallest, largest, *({axis: choices.choice(sizes) for axis in varied} for _ in range(count - 2))]
    return [random_feed([resized(info, extents) for info in infos], seed) for seed, extents in enumerate(draws)]


def _random_array(rng: np.random.Generator, shape: Shape, info: TensorInfo) -> Array:
    if info.dtype.kind in "fc":
        return np.asarray(rng.uniform(-1, 1, shape), info.dtype)
    # Wide integers are mostly indices or counts, which must stay small.
    is_narrow = info.dtype.kind in "iu" and info.dtype.itemsize <= 2
    low, high = (np.iinfo(info.dtype).min, np.iinfo(info.dtype).max) if is_narrow else (0, 1)
    return np.asarray(rng.integers(low, high, shape, endpoint=True), info.dtype)
