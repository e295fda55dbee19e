"""Letting an input take a camera's frames, by nodes that lead from a frame to what the model was made for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from onert_py.camera import Camera, cameras_in, with_cameras
from onert_py.errors import OptionError
from onert_py.ir import DYNAMIC, FLOAT32, Array, Element, Graph, Model, Node, Op, Operand, Shape
from onert_py.metadata import TensorMetadata, entry_at
from onert_py.ops.conversion import Cast, Dequantize, Lookup, Quantize
from onert_py.ops.elementwise import Binary
from onert_py.ops.frames import MAX_SIDE, FitFrame
from onert_py.ops.movement import Transpose
from onert_py.ops.permute import TO_NCHW
from onert_py.ops.reshape import Identity, Reshape

_LEVELS = Element.of(np.uint8, scale=1)
"""Being quantized, they let the transformers make one table of all the steps to a quantized input."""


class _Picture(NamedTuple):
    height: int
    width: int
    channels: int
    is_channels_first: bool

    def allows(self, size: tuple[int, int] | None) -> bool:
        return size is None or (self.width in (DYNAMIC, size[0]) and self.height in (DYNAMIC, size[1]))


def add_cameras(model: Model, cameras: Camera | Sequence[Camera]) -> None:
    """The metadata then notes each Camera, with its input and the model's size filled in."""
    listed = [cameras] if isinstance(cameras, Camera) else cameras
    if not isinstance(listed, Sequence) or not all(isinstance(each, Camera) for each in listed):
        raise OptionError(f"camera takes a Camera, as in onert_py.Camera('nv12'), or a list of them, not {cameras!r}")
    graph, metadata = model.main, model.metadata()
    taken = [camera.input for camera in cameras_in(metadata)]
    positions = [_position(graph, camera) for camera in listed]
    settled = []
    for camera, at in zip(listed, positions):
        operand = graph.inputs[at]
        if operand.name in taken:
            raise OptionError(f"input {operand.name!r} already takes a camera's frames")
        taken.append(operand.name)
        picture = _picture(operand, camera)
        camera = replace(camera, input=operand.name, resize_to=(picture.width, picture.height))
        settled.append(_with_scaling(camera, operand, picture, entry_at(metadata.inputs, at)))
        graph.inputs[at] = Operand(Element.of(np.uint8), camera.shape, operand.name)
        graph.nodes[:0] = _nodes(graph.inputs[at], operand, picture, settled[-1])
    model.metadata = partial(with_cameras, model.metadata, settled, positions)


def _position(graph: Graph, camera: Camera) -> int:
    names = [operand.name for operand in graph.inputs]
    if camera.input is not None:
        if camera.input not in names:
            raise OptionError(f"the camera's input is {camera.input!r}, but the model's inputs are {names}")
        return names.index(camera.input)
    pictures = [at for at, operand in enumerate(graph.inputs) if _readings(operand.shape) or len(names) == 1]
    if len(pictures) != 1:
        raise OptionError(f"{len(pictures)} of the inputs {names} look like a picture; name the camera's input")
    return pictures[0]


def _readings(shape: Shape | None) -> list[_Picture]:
    """The ways in which it could be the shape of one picture."""
    match shape:
        case (1 | -1, first, second, third) | (first, second, third):
            first = 1 if len(shape) == 3 and first == DYNAMIC and third not in (1, 3) else first  # a batch of grey ones
            options = _Picture(first, second, third, False), _Picture(second, third, first, True)
            return [each for each in options if each.channels in (1, 3)]
    return []


def _picture(operand: Operand, camera: Camera) -> _Picture:
    """With numbers for the height and width."""
    described = f"input {operand.name!r} ({operand.element} {operand.shape and list(operand.shape)})"
    readings = _readings(operand.shape)
    quantization = operand.element.quantization
    if operand.element.dtype.kind not in "fiu" or (quantization and not quantization.per_tensor):
        raise OptionError(f"{described} cannot take a camera's frames: it needs numbers with one scale")
    if not readings:
        raise OptionError(f"{described} cannot take a camera's frames: it is not one picture of 1 or 3 channels")
    fitting = [each for each in readings if each.allows(camera.resize_to)]
    if not fitting:
        raise OptionError(f"{described} has a size of its own, so leave out resize_to={camera.resize_to}")
    if len({each[:3] for each in fitting}) > 1 or (len(fitting) > 1 and fitting[0].channels > 1):
        raise OptionError(f"{described} could have its channels first or last; tell them apart with resize_to")
    width, height = camera.resize_to or (fitting[0].width, fitting[0].height)
    if DYNAMIC in (width, height):
        raise OptionError(f"{described} leaves its size open; give the camera a resize_to, such as 640 by 384")
    if not 1 <= min(width, height) <= max(width, height) <= MAX_SIDE:
        raise OptionError(f"{described} cannot take a camera's frames: the limit is 1 to {MAX_SIDE} pixels each way")
    return fitting[0]._replace(height=height, width=width)


def _with_scaling(camera: Camera, operand: Operand, picture: _Picture, about: TensorMetadata) -> Camera:
    """Without a mean and std, bytes take the levels as they are. A uint8 input's own only restate its quantization."""
    element, is_default = operand.element, camera.mean is None and camera.std is None
    if element.dtype.kind != "f" and not element.quantized:
        if not is_default:
            raise OptionError(f"input {operand.name!r} takes levels as they are; leave out the camera's mean and std")
        return camera
    if is_default and (element.dtype == np.uint8 or (element.dtype == np.int8 and not about.std)):
        return camera
    camera = replace(camera, mean=camera.mean or about.mean or 0, std=camera.std or about.std or 255)
    if max(np.size(each or ()) for each in (camera.mean, camera.std)) > picture.channels:
        raise OptionError(f"input {operand.name!r} has one channel, so the camera's mean and std are one number each")
    return camera


def _nodes(frame: Operand, target: Operand, picture: _Picture, camera: Camera) -> list[Node]:
    element = target.element
    shape: Shape = (1, picture.height, picture.width, picture.channels)
    channels = camera.order.upper() if picture.channels == 3 else "L"
    fit = FitFrame(camera.format, camera.color_space, camera.fit, shape[1:3], channels, camera.fill)
    takes_levels = element.dtype == np.uint8 and not camera.std
    nodes = [Node(fit, [frame], [Operand(element if takes_levels else _LEVELS, shape)])]

    def then(op: Op, result: Element, *constants: Array) -> None:
        nodes.append(Node(op, [nodes[-1].output, *map(Operand.constant, constants)], [Operand(result, shape)]))

    if camera.std:
        then(Dequantize(), FLOAT32)
        for kind, numbers, neutral in (("Sub", camera.mean, 0), ("Mul", np.divide(1, camera.std), 1)):
            values = np.array(numbers, np.float32)
            if (values != neutral).any():  # a whole row of them lets kernels treat the row as one run
                then(Binary(kind), FLOAT32, np.tile(values, (picture.width, 1)) if values.size > 1 else values)
        if element != FLOAT32:
            then(Quantize() if element.quantized else Cast(), element)
    elif element.dtype == np.int8:
        then(Lookup(np.arange(-128, 128).astype(np.int8).tobytes()), element)
    elif not takes_levels:
        then(Cast(), element)
    if picture.is_channels_first:
        shape = tuple(shape[axis] for axis in TO_NCHW)
        then(Transpose(), element, np.array(TO_NCHW))
    if len(target.shape or ()) == 3:
        shape = shape[1:]
        then(Reshape(), element, np.array(shape))
    target.shape = shape
    return [*nodes, Node(Identity(), [nodes[-1].output], [target])]
