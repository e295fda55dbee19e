"""Convolutions and fully connected layers, with their epilogues."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from onert_py.backends.opencl.layers.base import (
    FLOATS,
    LONG_ITEM,
    NARROW_INTEGERS,
    Argument,
    KernelRun,
    Layer,
    is_float,
)
from onert_py.backends.opencl.layers.dynamic_range import rounded_input, why_unsupported_range
from onert_py.backends.opencl.layers.elementwise import ElementwiseLayer, LookupLayer
from onert_py.backends.opencl.layers.epilogue import Epilogue, why_unsupported_sums
from onert_py.backends.opencl.layers.packing import in_blocks, products_of
from onert_py.backends.opencl.layers.window import pointwise_axes, why_unsupported_window, window_axes
from onert_py.backends.opencl.memory import IMAGE_WIDTH
from onert_py.backends.opencl.tuning import BY_RULE
from onert_py.ir import Array, Node, Op, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import Timing
from onert_py.ops.convolution import Conv, TransposeConv
from onert_py.ops.fused import Fused, members_of
from onert_py.support.integers import ceil_div, round_up

_LOCAL_BYTES = 16 << 10
_CACHED_BYTES = 96 << 10
"""Weights up to this size stay in a CPU's nearer caches while all its tiles go by."""
_MOST_UNROLLED_TAPS = 7


@dataclass(frozen=True)
class _Packed:
    defines: dict[str, object]
    arguments: list[Argument]
    slices: int
    blocks: int
    weight_bytes: int


class ConvolutionLayer(Layer[Op]):
    types = (*FLOATS, *NARROW_INTEGERS)
    tunable = frozenset(
        {"tile", "depthwise_tile", "stretch", "sharers", "tile_group", "weights", "arithmetic", "depth_step"}
        | {"team", "lanes"}
    )

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        head = members_of(node)[0]
        if not head.input(1).is_constant:
            return "the weights must be constant"
        if isinstance(head.op, Conv | TransposeConv) and (reason := why_unsupported_window(head.op.window)):
            return reason
        return why_unsupported_sums(head) or why_unsupported_range(head)

    def pack(self) -> None:
        self._members = _connected_members(self.node)
        epilogue = Epilogue.of(self._members)
        assert epilogue
        self._epilogue, self._head = epilogue, epilogue.head
        self._epilogue_arguments = epilogue.arguments(self.memory)
        self._packed: dict[int, _Packed] = {}

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        members, residual = self._members, self._epilogue.residual
        tensors.propagate(members, dict.fromkeys(members, Timing.RUN))
        if not residual or tensors[residual].shape == tensors[self._head.output].shape:
            x = yield from rounded_input(self, self._head, tensors)
            yield self._launch(x, tensors)
            return
        # The residual turns out to be broadcast, so the members run one by one.
        elementwise = ElementwiseLayer if is_float(residual) else LookupLayer
        for member in members:
            kind = ConvolutionLayer if member is self._head else elementwise
            layer = kind(member, self.memory, tensors, self.tuning)
            layer.pack()
            yield from layer.launches(tensors)

    def _launch(self, x: Operand, tensors: Tensors) -> KernelRun:
        y, weights = self._epilogue.output, self._head.input(1).tensor
        outputs, *kernel, depth = weights.shape
        groups = tensors[x].shape[-1] // depth if kernel else 1
        is_depthwise = depth == 1 and groups == outputs
        if groups not in self._packed:
            self._packed[groups] = self._pack(groups, is_depthwise)
        packed, groups = self._packed[groups], 1 if is_depthwise else groups

        pixels = tensors[y].size // outputs
        axes = self._axes(tensors[x].shape, tensors[y].shape, tuple(kernel), pixels)
        _, width, taps, stride, dilation, _ = axes[1].tolist()
        is_transposed = isinstance(self._head.op, TransposeConv)
        # A language model reads one row and many by turns, and for its narrow weights a second program pays.
        is_one_pixel = width == 1 and (self.has_fixed_shape(self.node.output) or "WEIGHT_BITS" in packed.defines)
        tile_pixels = 1 if is_one_pixel else self._tile(is_depthwise)[0]
        defines = packed.defines | {"PIXELS": tile_pixels}
        if is_depthwise and not is_transposed and dilation == 1 and stride <= taps <= _MOST_UNROLLED_TAPS:
            defines |= {"TAPS": taps, "STRIDE": stride}
        elif self._is_pointwise() and groups == 1 and not is_depthwise:
            defines["POINTWISE"] = 1

        products = weights.size // outputs
        team = 0
        if "WEIGHTS_IN_LOCAL" in defines:
            team = 1  # for its barrier
        elif not is_depthwise and (is_one_pixel or products > LONG_ITEM):
            team = self.team_for(depth // 4)
        spacing = stride if is_transposed else 1
        row_tiles = ceil_div(width, tile_pixels * spacing)
        tiles = pixels // width * spacing * row_tiles
        sharers, stretch = self._dealing(packed, tiles, has_barriers=bool(team))
        stretches = ceil_div(packed.blocks, stretch)
        grid = sharers, stretch, stretches, packed.blocks, row_tiles, tiles
        sizes = np.array([*axes.flat, *grid, groups, depth, outputs // groups, x.element.zero_point], np.int32)
        arguments = [y, x, sizes, *packed.arguments, *self._epilogue_arguments]
        steps = stretch * tile_pixels * packed.slices * self.tuning.lanes * products
        return KernelRun("convolution", defines, round_up(tiles, sharers) * stretches, arguments, steps, team)

    def _dealing(self, packed: _Packed, tiles: int, has_barriers: bool) -> tuple[int, int]:
        """How many neighbouring items share their weights, and how many blocks each goes through."""
        if "WEIGHTS_IN_LOCAL" in packed.defines:
            return self.tuning.tile_group, 1
        sharers, stretch = self.tuning.sharers, self.tuning.stretch
        stay_cached = packed.weight_bytes <= _CACHED_BYTES
        if sharers == BY_RULE:
            sharers = 1 if stay_cached else 32
        if stretch == BY_RULE:
            stretch = packed.blocks if stay_cached else 1
        return ceil_div(tiles, ceil_div(tiles, sharers)), 1 if has_barriers else min(stretch, packed.blocks)

    def _tile(self, is_depthwise: bool) -> tuple[int, int]:
        return self.tuning.depthwise_tile if is_depthwise else self.tuning.tile

    def _is_pointwise(self) -> bool:
        op, kernel = self._head.op, self._head.input(1).tensor.shape[1:-1]
        if not isinstance(op, Conv):
            return not isinstance(op, TransposeConv)
        return set(kernel) == set(op.window.strides) == {1} and not np.any(op.window.pads(kernel, kernel))

    def _axes(self, x: Shape, y: Shape, kernel: Shape, pixels: int) -> Array:
        op = self._head.op
        if not isinstance(op, Conv | TransposeConv) or self._is_pointwise():
            return pointwise_axes(pixels)
        return window_axes(op.window, x[1:-1], y[1:-1], kernel, transposed=isinstance(op, TransposeConv))

    def _pack(self, groups: int, is_depthwise: bool) -> _Packed:
        """Only the input's shape tells the groups."""
        x, (outputs, *_, depth) = self._head.input(0), self._head.input(1).tensor.shape
        products = products_of(self._head, self.memory, self.tuning, is_depthwise)
        defines = self.type_defines(x, self._epilogue.output) | self._epilogue.defines | products.defines
        if isinstance(self._head.op, TransposeConv):
            defines["TRANSPOSED"] = 1
        if self._epilogue.only_shrinks(products.largest_sum):
            defines["ONLY_SHRINKS"] = 1
        if is_depthwise:
            defines["DEPTHWISE"], groups = 1, 1
        group_slices = self.slices(outputs // groups)
        slices = ceil_div(group_slices, ceil_div(group_slices, self._tile(is_depthwise)[1]))
        lanes, block = self.tuning.lanes, slices * self.tuning.lanes
        weights = in_blocks(products.weights, groups, block)
        place, stored_weights = self._stored(weights)
        by_block = in_blocks(self._epilogue.terms(outputs, products.bias_offsets), groups, block)
        terms = by_block.reshape(len(by_block), -1, slices, lanes).swapaxes(1, 2)
        padding = np.full(depth + block, x.element.zero_point, self.memory.stored(x.element.dtype))
        arguments = [stored_weights]
        if products.scaling:
            scales, zero_points, block_bits = products.scaling
            arguments += [
                *(self.memory.upload(in_blocks(each, 1, block)) for each in (scales, zero_points)),
                block_bits,
            ]
        arguments += map(self.memory.upload, (terms, padding))
        return _Packed(defines | place | {"SLICES": slices}, arguments, slices, len(weights), weights.nbytes)

    def _stored(self, weights: Array) -> tuple[dict[str, object], Argument]:
        """In the memory that the tuning names, if they fit there."""
        wanted, handle = self.tuning.weights, self.memory.device.handle
        if wanted == "image" and self.tuning.lanes == 4 and weights.size <= 4 * IMAGE_WIDTH * handle.image2d_max_height:
            return {"WEIGHTS_IN_IMAGE": 1, "IMAGE_WIDTH": IMAGE_WIDTH}, self.memory.upload_image(weights)
        buffer = self.memory.upload(weights)
        if wanted == "constant" and buffer.size <= handle.max_constant_buffer_size:
            return {"WEIGHTS_IN_CONSTANT": 1}, buffer
        if wanted == "local" and weights[0].nbytes <= _LOCAL_BYTES <= handle.local_mem_size:
            return {"WEIGHTS_IN_LOCAL": 1, "LOCAL_WORDS": _LOCAL_BYTES // 4}, buffer
        return {}, buffer


def _connected_members(node: Node) -> list[Node]:
    """The members, reading the node's own inputs: since the fusion, permutes may have replaced some."""
    if not isinstance(node.op, Fused):
        return [node]
    inputs: dict[Operand | None, Operand | None] = dict(zip(node.op.body.inputs, node.inputs))
    return [replace(member, inputs=[inputs.get(x, x) for x in member.inputs]) for member in members_of(node)]
