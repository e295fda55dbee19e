"""The transformers that hold for every backend."""

from onert_py.compiler.passes import formulas, linear, redundancy, shapes
from onert_py.compiler.passes.blocks import BlockWeightFusion
from onert_py.compiler.passes.dynamic_quantization import DynamicQuantizationFusion
from onert_py.compiler.passes.folding import ConstantFolding, DeadCodeElimination
from onert_py.compiler.passes.fusion import ActivationFusion, PadFusion
from onert_py.compiler.passes.half import HalfWidening
from onert_py.compiler.passes.layout import TransposeSinking
from onert_py.compiler.passes.quantization import QdqFusion, QuantizedMaxPool
from onert_py.compiler.passes.quantized_movement import ConcatRequantization, DequantizeSinking
from onert_py.compiler.passes.resampling import ResampleToResize
from onert_py.compiler.passes.rotary import RotaryFusion
from onert_py.compiler.passes.tables import TableFusion
from onert_py.ir import Graph
from onert_py.ir.facts import Facts
from onert_py.plugin import GraphTransformer


def neutral_transformers(main: Graph) -> list[GraphTransformer]:
    """For the model with this main graph, in an order that does most of the work in one round."""
    facts = Facts.from_inputs(main)
    return [
        HalfWidening(),
        DeadCodeElimination(),
        ConstantFolding(dequantizes=False),
        BlockWeightFusion(),
        QdqFusion(),
        DequantizeSinking(),
        ConcatRequantization(),
        DynamicQuantizationFusion(),
        shapes.RangeToIntegerLimit(),
        shapes.ShapeFolding(facts),
        ConstantFolding(),
        redundancy.NoOpElimination(),
        redundancy.CommonSubexpressions(facts),
        redundancy.IdentityElimination(),
        shapes.ShapeInference(facts),
        formulas.HardSwishFusion(),
        formulas.GeluFusion(),
        formulas.GeluTanhFusion(),
        formulas.LayerNormFusion(),
        formulas.RmsNormFusion(),
        RotaryFusion(facts),
        ResampleToResize(facts),
        linear.MatMulToFullyConnected(),
        TransposeSinking(facts),
        redundancy.IdentityElimination(),
        QuantizedMaxPool(),
        TableFusion(),
        redundancy.SplitRejoining(),
        linear.AffineFolding(),
        ActivationFusion(),
        PadFusion(),
        linear.MatMulTransposeFusion(),
        linear.LineToImage(),
        shapes.TransposeToReshape(facts),
        shapes.ReshapeMerging(facts),
    ]
