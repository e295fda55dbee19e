"""Which layer runs which op."""

from __future__ import annotations

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from onert_py.backends.cpu import fusion, view_fusion
from onert_py.backends.cpu.formula.builder import LOWERED_OPS
from onert_py.backends.cpu.formula.tensor_values import NARROW
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.refusal import NotNative
from onert_py.exec import NopFunction
from onert_py.ir import Node, Op
from onert_py.ops import linear_algebra, patches, slicing, space_to_depth  # noqa: F401  (they define movements)
from onert_py.ops.movement import Movement
from onert_py.ops.reduction import REDUCTIONS
from onert_py.ops.reshape import Reshaping
from onert_py.plugin import BackendContext, Kernel, KernelDef, KernelRegistry

if TYPE_CHECKING:
    from onert_py.backends.cpu.backend import CpuBackend

KERNELS = KernelRegistry()
_NUMBERS, _INDICES = ("float32", *NARROW), ("int32", "int64")


def _register(name: str, op_types: Iterable[str], types: tuple[str, ...] | None = _NUMBERS) -> None:
    """`name` is 'module:class' under layers/. It is imported when a model needs it, since a start pays for each."""

    def layer() -> type[NativeLayer[Op]]:
        return resolve_name(f"{__package__}.layers.{name}")

    def create(node: Node, context: BackendContext) -> NativeLayer[Op]:
        return layer()(node, cast("CpuBackend", context.backend).machine, context.data.expected)

    def why_unsupported(node: Node) -> str | None:
        try:
            layer().check(node, node.op)
        except NotNative as reason:
            return str(reason)
        return None

    for op_type in op_types:
        KERNELS.add(Kernel(KernelDef(op_type, backend="cpu", types=types), create, why_unsupported))


def _family(base: type[object]) -> list[str]:
    return [name for op in base.__subclasses__() for name in (op.__name__, *_family(op))]


_register("convolution:ConvolutionLayer", ["Conv2D"])
_register("convolution:DepthwiseConvolutionLayer", ["DepthwiseConv2D"])
_register("transpose_convolution:TransposeConvolutionLayer", ["TransposeConv2D"])
_register("convolution:FullyConnectedLayer", ["FullyConnected"])
_register("convolution:PoolLayer", ["AveragePool2D", "MaxPool2D"])
_register("convolution:ChainLayer", [fusion.CHAIN], None)
_register("elementwise:ElementwiseLayer", [*LOWERED_OPS, fusion.ELEMENTWISE], None)
_register("reduction:ReduceLayer", [f"Reduce{kind}" for kind in REDUCTIONS], (*_NUMBERS, *_INDICES, "bool"))
_register("cumulative:CumulativeLayer", ["CumSum", "CumProd"], ("float32", "float64", *_INDICES))
_register("search:TopKLayer", ["TopK"], (*_NUMBERS, *_INDICES))
_register("search:SuppressionLayer", ["GreedySuppression"], ("float32",))
_register("search:TruePositionsLayer", ["TruePositions"], ("bool",))
_register("reduction:ArgMinMaxLayer", ["ArgMax", "ArgMin"], (*_NUMBERS, *_INDICES, "bool"))
_register("softmax:SoftmaxLayer", ["Softmax", "LogSoftmax"])
_register("matmul:BatchMatMulLayer", ["BatchMatMul"], (*_NUMBERS, "float64"))
_register("normalization:NormalizeLayer", ["Normalize", "RmsNorm"])
_register("normalization:L2NormalizeLayer", ["L2Normalize"])
_register("recurrent:RNNLayer", ["RNN"])
_register("recurrent:GRULayer", ["GRU"])
_register("lstm:LSTMLayer", ["LSTM"])
_register("lstm:IntegerLSTMLayer", ["IntegerLSTM"])
_register("svdf:SVDFLayer", ["SVDF"])
_register("fourier:RowTransformLayer", ["Rfft2D"], ("float32",))
_register("gather:GatherLayer", ["Gather", "GatherND"], None)
_register("gather:GatherElementsLayer", ["GatherElements"], None)
_register("scatter:ScatterLayer", ["ScatterND", "ScatterElements"], None)
_register("cache:CacheLayer", ["DynamicUpdateSlice", "CacheUpdate", view_fusion.CACHE], None)
_register("attention:AttentionLayer", [view_fusion.ATTENTION], None)
_register("rotary:RotaryLayer", ["RoPE", view_fusion.ROTARY], None)
_register("ranges:RangeLayer", ["Range"], None)
_register("resize:ResizeLayer", ["ResizeBilinear", "ResizeNearest"])
_register("frames:FrameLayer", ["FitFrame", fusion.FRAME], None)
_register("resample:ResampleLayer", ["Resample"], None)
_register("roi_align:RoiAlignLayer", ["RoiAlign"], ("float32",))
_register("random:DrawLayer", ["RandomUniform", "RandomStandardNormal"], None)
_register("random:StatelessLayer", ["StatelessRandomUniform"], None)
_register("movement:MovementLayer", _family(Movement), None)
_register("movement:VariableLayer", ["ReadVariable", "AssignVariable"], None)
for _op_type in _family(Reshaping):
    KERNELS.add(Kernel(KernelDef(_op_type, backend="cpu", aliases_input=True), lambda node, context: NopFunction()))
