"""Convolutions and fully connected layers, with their epilogues."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, C_TYPES, FLOATS, Argument, KernelRun, Layer, is_float
from onert_py.backends.opencl.layers.elementwise import ElementwiseLayer, LookupLayer
from onert_py.backends.opencl.layers.epilogue import Epilogue
from onert_py.backends.opencl.layers.rescale import ROUNDINGS
from onert_py.backends.opencl.layers.window import pointwise_axes, why_unsupported_window, window_axes
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.backends.opencl.tuning import TILE_SLICES
from onert_py.ir import Array, Node, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import Timing
from onert_py.ops.convolution import Conv, TransposeConv, Weighted
from onert_py.ops.fused import Fused, members_of
from onert_py.support.integers import ceil_div


def why_unsupported_sums(node: Node) -> str | None:
    """For any weighted op."""
    op, x, weights, bias, y = node.op, node.input(0), node.input(1), node.optional_input(2), node.output
    assert isinstance(op, Weighted)
    if bias and not bias.is_constant:
        return "the bias must be constant"
    if op.dynamic_range:
        return "no kernel quantizes its input as it runs"
    if is_float(x) and is_float(y):
        return None
    if bias and is_float(bias):
        return "no kernel adds a real bias to integer sums"
    if not all(each.element.quantized and each.element.dtype.name in BYTES for each in (x, weights, y)):
        return f"no {op.name} kernel from {x.element} and {weights.element} to {y.element}"
    return None if op.rounding in ROUNDINGS else f"no kernel rounds by the rule {op.rounding.name}"


class ConvolutionLayer(Layer):
    types = (*FLOATS, *BYTES)

    def __init__(self, node: Node, memory: DeviceMemory, expected: Tensors) -> None:
        super().__init__(node, memory, expected)
        self._members = _connected_members(node)
        epilogue = Epilogue.of(self._members)
        assert epilogue
        self._epilogue, self._head = epilogue, epilogue.head
        self._packed: dict[int, tuple[dict[str, object], list[Argument]]] = {}

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        head = members_of(node)[0]
        if not head.input(1).is_constant:
            return "the weights must be constant"
        if isinstance(head.op, Conv | TransposeConv) and (reason := why_unsupported_window(head.op.window)):
            return reason
        return why_unsupported_sums(head)

    def pack(self) -> None:
        self._epilogue_arguments = self._epilogue.arguments(self.memory)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        members, residual = self._members, self._epilogue.residual
        tensors.propagate(members, dict.fromkeys(members, Timing.RUN))
        if not residual or tensors[residual].shape == tensors[self._head.output].shape:
            yield self._launch(tensors)
            return
        # The residual turns out to be broadcast, so the members run one by one.
        elementwise = ElementwiseLayer if is_float(residual) else LookupLayer
        for member in members:
            layer = (ConvolutionLayer if member is self._head else elementwise)(member, self.memory, tensors)
            layer.pack()
            yield from layer.launches(tensors)

    def _launch(self, tensors: Tensors) -> KernelRun:
        op, x, y = self._head.op, self._head.input(0), self._epilogue.output
        outputs, *kernel, depth = self._head.input(1).tensor.shape
        groups = tensors[x].shape[-1] // depth if kernel else 1
        if groups not in self._packed:
            self._packed[groups] = self._pack(groups)
        defines, constants = self._packed[groups]
        if self._is_depthwise(groups):
            groups = 1

        pixels = tensors[y].size // outputs
        axes = self._axes(tensors[x].shape, tensors[y].shape, tuple(kernel), pixels)
        _, width, _, stride, _, _ = axes[1].tolist()
        spacing = stride if isinstance(op, TransposeConv) else 1
        tile_pixels = 1 if width == 1 and self.has_fixed_shape(self.node.output) else self.tuning.tile_pixels
        tiles = pixels // width * spacing * ceil_div(width, tile_pixels * spacing)
        blocks = groups * ceil_div(self.slices(outputs // groups), self._block_slices(outputs // groups))
        sizes = [groups, depth, outputs // groups, x.element.zero_point]
        arguments = [y, x, *constants, axes, *sizes, *self._epilogue_arguments]
        return KernelRun("convolution", defines | {"PIXELS": tile_pixels}, tiles * blocks, arguments, is_tiled=True)

    def _axes(self, x: Shape, y: Shape, kernel: Shape, pixels: int) -> Array:
        op = self._head.op
        if not isinstance(op, Conv | TransposeConv):
            return pointwise_axes(pixels)
        axes = window_axes(op.window, x[1:-1], y[1:-1], kernel, transposed=isinstance(op, TransposeConv))
        is_pointwise = x[:-1] == y[:-1] and (axes[:, 2:4] == 1).all() and not axes[:, -1].any()
        return pointwise_axes(pixels) if is_pointwise else axes

    def _is_depthwise(self, groups: int) -> bool:
        outputs, *_, depth = self._head.input(1).tensor.shape
        return depth == 1 and groups == outputs

    def _block_slices(self, channels: int) -> int:
        return min(self.slices(channels), TILE_SLICES)

    def _pack(self, groups: int) -> tuple[dict[str, object], list[Argument]]:
        """The build options, and the weights, terms and padding. Only the input's shape tells the groups."""
        x, weights = self._head.input(0), self._head.input(1).tensor
        outputs, depth = weights.shape[0], weights.shape[-1]
        defines = self.type_defines(x, self._epilogue.output) | self._epilogue.defines
        if isinstance(self._head.op, TransposeConv):
            defines["TRANSPOSED"] = 1
        if self._is_depthwise(groups):
            defines["DEPTHWISE"], groups = 1, 1
        else:
            defines["DEPTH_STEP"] = 1 if depth % self.tuning.depth_step else self.tuning.depth_step
        if is_float(x):
            values = self.memory.as_stored(weights.real().astype(np.float32, copy=False))
        else:
            centered = weights.centered()
            values = centered.astype(np.int8 if centered.min() >= -128 and centered.max() < 128 else np.int16)
        lanes, slices = self.tuning.lanes, self._block_slices(outputs // groups)
        defines |= {"WEIGHT": C_TYPES[values.dtype.name], "SLICES": slices}
        blocks = in_blocks(values.reshape(outputs, -1), groups, slices * lanes)
        terms = in_blocks(self._epilogue.terms(outputs), groups, slices * lanes)
        padding = np.full(depth + slices * lanes, x.element.zero_point, self.memory.stored(x.element.dtype))
        packed = blocks.swapaxes(1, 2), terms.reshape(-1, lanes, terms.shape[-1]).swapaxes(1, 2), padding
        return defines, [self.memory.upload(each) for each in packed]


def _connected_members(node: Node) -> list[Node]:
    """The members, reading the node's own inputs: since the fusion, permutes may have replaced some."""
    if not isinstance(node.op, Fused):
        return [node]
    inputs: dict[Operand | None, Operand | None] = dict(zip(node.op.body.inputs, node.inputs))
    return [replace(member, inputs=[inputs.get(x, x) for x in member.inputs]) for member in members_of(node)]


def in_blocks(by_channel: Array, groups: int, block: int) -> Array:
    """[channels, n] as [blocks, block, n], with zeros to fill the last block of each group."""
    by_group = by_channel.reshape(groups, -1, by_channel.shape[-1])
    padded = np.pad(by_group, [(0, 0), (0, -by_group.shape[1] % block), (0, 0)])
    return padded.reshape(-1, block, by_channel.shape[-1])
