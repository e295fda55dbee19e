"""The flags that declare a camera, and files as its frames."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from dataclasses import replace
from pathlib import Path

import numpy as np

from onert_py.camera import ORDERS, Camera
from onert_py.errors import InputError, OptionError
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Array
from onert_py.metadata import TensorMetadata
from onert_py.ops.frames import COLOR_BITS, COLOR_SPACES, FITS, FORMATS, GREY_SHARES, YuvMatrix, components, frame_shape
from onert_py.tools.arguments import whole_number
from onert_py.tools.io.files import reading
from onert_py.tools.io.media import Numbers, read_image

_RAW_SUFFIXES = {".raw", ".bin", ".yuv", ".gray", *(f".{name}" for name in FORMATS)}
_SETTINGS = "frame_size", "fit", "channel_order", "fill", "color_space", "resize_to"


def add_camera_arguments(parser: ArgumentParser) -> _ArgumentGroup:
    """The parser needs --mean and --std too."""
    group = parser.add_argument_group("camera frames")
    flag = group.add_argument
    flag("--camera", metavar="[NAME=]FORMAT", help=f"the input takes uint8 frames: {', '.join(FORMATS)}")
    flag("--frame_size", type=_size, metavar="WxH", help="their size (any)")
    flag("--fit", type=str.lower, choices=FITS, help="how they get the model's size (stretch)")
    flag("--fill", type=whole_number(0), metavar="LEVEL", help="the grey of a letterbox's border (114)")
    flag("--resize_to", type=_size, metavar="WxH", help="the model's size, if its file leaves that open")
    flag("--channel_order", type=str.lower, choices=ORDERS, help="the model's (rgb)")
    flag("--color_space", type=str.lower, choices=COLOR_SPACES, help="of YUV frames (bt601)")
    return group


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().replace("\N{MULTIPLICATION SIGN}", "x").split("x")
    if len(sides) != 2 or not all(side.strip().isdecimal() for side in sides):
        raise ArgumentTypeError(f"expected a width and a height, as in 1920x1080, not {text!r}")
    return int(sides[0]), int(sides[1])


def camera_of(args: Namespace) -> Camera | None:
    given = {name: getattr(args, name) for name in _SETTINGS if getattr(args, name) is not None}
    if args.camera is None:
        if given:
            raise OptionError(f"--{next(iter(given))} describes a camera; add --camera FORMAT")
        return None
    name, _, format = args.camera.rpartition("=")
    size, order = given.pop("frame_size", None), given.pop("channel_order", "rgb")
    return Camera(format, size, mean=args.mean, std=args.std, order=order, input=name or None, **given)


def read_frames(path: Path, camera: Camera, mean: Numbers, std: Numbers) -> list[Array]:
    """Those of a raw file, or a picture as the camera would deliver it."""
    if replace(camera, mean=mean or camera.mean, std=std or camera.std) != camera:
        raise InputError(f"input {camera.input!r} was compiled to scale its frames itself; leave out --mean and --std")
    if path.suffix.lower() in _RAW_SUFFIXES:
        return _raw_frames(path, camera)
    width, height = camera.size or (DYNAMIC, DYNAMIC)
    info = TensorInfo(camera.input or "", (1, height, width, 3), np.dtype(np.uint8), None)
    return [_encoded(read_image(path, info, TensorMetadata(), None, None)[0], camera)]


def _raw_frames(path: Path, camera: Camera) -> list[Array]:
    if camera.size is None:
        raise InputError(f"{path} does not say the size of its frames; add --frame_size, as in 1920x1080")
    with reading(path, "raw frames"):
        content = np.fromfile(path, np.uint8)
    frame_bytes = int(np.prod(camera.shape))
    if not content.size or content.size % frame_bytes:
        each = f"a {camera.format} frame of {camera.size[0]}x{camera.size[1]} has {frame_bytes}"
        raise InputError(f"{path} has {content.size} bytes, but {each}; check the format and the size")
    return list(content.reshape(-1, *camera.shape))


def _encoded(rgb: Array, camera: Camera) -> Array:
    """An odd side loses a pixel if the format needs an even one."""
    last = FORMATS[camera.format][-1]
    height = len(rgb) // last.rows * last.rows
    width = rgb.shape[1] // last.pixels * last.pixels
    values = rgb[:height, :width].astype(np.float64)
    if camera.format == "grey":
        values = np.dstack([values @ GREY_SHARES / 2**COLOR_BITS] * 3)
    elif camera.format not in ORDERS:
        values = _as_yuv(values, COLOR_SPACES[camera.color_space])
    frame = np.empty(frame_shape(camera.format, height, width), np.uint8)
    for plane, part in zip(values.transpose(2, 0, 1), components(camera.format, height, width)):
        means = plane.reshape(height // part.rows, part.rows, width // part.pixels, part.pixels).mean((1, 3))
        rows, groups = np.indices(means.shape, sparse=True)
        frame.ravel()[part.start + rows * part.row_bytes + groups * part.step] = means.round().clip(0, 255)
    return frame


def _as_yuv(rgb: Array, matrix: YuvMatrix) -> Array:
    black, gain, v_to_red, u_to_green, v_to_green, u_to_blue = matrix
    to_rgb = np.array([[gain, 0, v_to_red], [gain, u_to_green, v_to_green], [gain, u_to_blue, 0]]) / 2**COLOR_BITS
    return np.asarray(rgb @ np.linalg.inv(to_rgb).T + [black, 128, 128])
