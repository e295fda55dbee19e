"""Which layer runs each op."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from onert_py.backends.opencl import OpenClBackend
from onert_py.backends.opencl.fusion import FUSED_CONVOLUTION
from onert_py.backends.opencl.layers.base import C_TYPES, Layer
from onert_py.backends.opencl.layers.convolution import ConvolutionLayer
from onert_py.backends.opencl.layers.elementwise import (
    CastLayer,
    ElementwiseLayer,
    LookupLayer,
    QuantizeLayer,
    RescaledBinaryLayer,
    SelectLayer,
)
from onert_py.backends.opencl.layers.frames import FrameLayer
from onert_py.backends.opencl.layers.gather import GatherLayer, ScatterLayer
from onert_py.backends.opencl.layers.matmul import MatMulLayer
from onert_py.backends.opencl.layers.movement import MovementLayer
from onert_py.backends.opencl.layers.normalization import NormalizationLayer
from onert_py.backends.opencl.layers.pooling import PoolLayer
from onert_py.backends.opencl.layers.reduction import REDUCING_FUNCTIONS, ArgMinMaxLayer, ReduceLayer
from onert_py.backends.opencl.layers.resize import ResizeLayer
from onert_py.backends.opencl.layers.rotary import RotaryLayer
from onert_py.backends.opencl.layers.softmax import SoftmaxLayer
from onert_py.backends.opencl.layers.update import CacheUpdateLayer, UpdateSliceLayer
from onert_py.exec import NopFunction
from onert_py.ir import Node, Op
from onert_py.ops import patches, slicing, space_to_depth  # noqa: F401  (they define Movements)
from onert_py.ops.convolution import Weighted
from onert_py.ops.elementwise import BINARY, UNARY
from onert_py.ops.fused import members_of
from onert_py.ops.logic import COMPARISONS
from onert_py.ops.movement import Movement
from onert_py.ops.reshape import Reshaping
from onert_py.plugin import BackendContext, Kernel, KernelDef, KernelRegistry, MemoryType


def kernel_registry() -> KernelRegistry:
    registry = KernelRegistry()
    for name in _names(Reshaping.__subclasses__()):
        definition = KernelDef(name, backend="opencl", types=tuple(C_TYPES), aliases_input=True)
        registry.add(Kernel(definition, lambda node, context: NopFunction()))
    for layer, names in _layers():
        on_host = dict.fromkeys(layer.host_inputs, MemoryType.HOST)
        for name in names:
            definition = KernelDef(name, backend="opencl", types=layer.types, input_memory=on_host)
            registry.add(Kernel(definition, partial(_create, layer), partial(_why_unsupported, layer)))
    return registry


def layer_for(node: Node) -> type[Layer[Op]] | None:
    """None for a node that needs no kernel of ours."""
    offered = (layer for layer, names in _layers() if node.op.name in names)
    fitting = (layer for layer in offered if node.input(0).element.dtype.name in layer.types)
    return next((layer for layer in fitting if not _why_unsupported(layer, node)), None)


def _layers() -> Iterator[tuple[type[Layer[Op]], Iterable[str]]]:
    """Of several layers for one op, the first that takes the node runs it."""
    arithmetic = [*UNARY, *BINARY, *COMPARISONS, "Clamp"]
    windows = ("1D", "2D", "3D")
    yield ConvolutionLayer, [kind + axes for kind in ("Conv", "DepthwiseConv", "TransposeConv") for axes in windows]
    yield ConvolutionLayer, ["FullyConnected", FUSED_CONVOLUTION]
    yield MatMulLayer, ["BatchMatMul"]
    yield PoolLayer, [f"{kind}Pool{axes}" for kind in ("Average", "Max", "L2") for axes in windows]
    yield LookupLayer, [*arithmetic, "Quantize", "Dequantize", "Lookup", "RescaledCopy"]
    yield ElementwiseLayer, arithmetic
    yield RescaledBinaryLayer, ["Add", "Sub", "Mul"]
    yield QuantizeLayer, ["Quantize"]
    yield CastLayer, ["Cast"]
    yield SelectLayer, ["Select"]
    yield ReduceLayer, [f"Reduce{kind}" for kind in REDUCING_FUNCTIONS]
    yield ArgMinMaxLayer, ["ArgMax", "ArgMin"]
    yield SoftmaxLayer, ["Softmax", "LogSoftmax"]
    yield NormalizationLayer, ["Normalize", "RmsNorm", "L2Normalize"]
    yield RotaryLayer, ["RoPE"]
    yield ResizeLayer, ["ResizeBilinear", "ResizeNearest"]
    yield FrameLayer, ["FitFrame"]
    yield GatherLayer, ["Gather", "GatherND"]
    yield ScatterLayer, ["ScatterND"]
    yield CacheUpdateLayer, ["CacheUpdate"]
    yield UpdateSliceLayer, ["DynamicUpdateSlice"]
    yield MovementLayer, _names(Movement.__subclasses__())


def _names(ops: Iterable[type[Op]]) -> list[str]:
    return [op.__name__ for op in ops]


def _create(layer: type[Layer[Op]], node: Node, context: BackendContext) -> Layer[Op]:
    backend = context.backend
    assert isinstance(backend, OpenClBackend)
    return layer(node, backend.memory, context.data.expected, backend.table.tuning_of(node, backend.memory.fp16))


def _why_unsupported(layer: type[Layer[Op]], node: Node) -> str | None:
    for member in members_of(node):
        parameters = member.inputs[1:3] if isinstance(member.op, Weighted) else ()
        for operand in (*member.present_inputs, *member.outputs):
            element = operand.element
            if element.dtype.name not in C_TYPES:
                return f"no kernel for {element}"
            if element.quantization and not element.quantization.per_tensor and operand not in parameters:
                return "only weights may have a scale for each channel"
    return layer.why_unsupported(node, node.op)
