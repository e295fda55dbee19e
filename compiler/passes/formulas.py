"""Functions that exporters spell out in small ops become one op again."""

from __future__ import annotations

import math
from functools import partial
from typing import ClassVar

from onert_py.compiler.passes.building import constant_integers, rank_of
from onert_py.compiler.passes.patterns import Match, Pattern, applied, named, number, unary
from onert_py.ir import FLOAT32, Links, Node, Op
from onert_py.ops.elementwise import Binary, Clamp, Unary
from onert_py.ops.normalization import Normalize
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import ExpandDims, Reshape
from onert_py.plugin import RewriteRule

_X = named("x")


def _product(a: Pattern, b: Pattern, factor: float) -> Pattern:
    return a * b * factor | a * factor * b | a * (b * factor)


def _square(x: Pattern) -> Pattern:
    return x**2 | x * x | unary("Square", x)


def _is_hard_sigmoid(node: Node) -> bool:
    op = node.op
    if not isinstance(op, Unary) or op.kind != "HardSigmoid":
        return False
    return math.isclose(op.parameters[0], 1 / 6, rel_tol=1e-5) and op.parameters[1] == 0.5


def _adds_last_axis(node: Node) -> bool:
    if isinstance(node.op, ExpandDims):
        return constant_integers(node.input(1)) in ((-1,), (rank_of(node.output) - 1,))
    if not isinstance(node.op, Reshape) or (shape := node.input(0).shape) is None:
        return False
    return min(shape, default=1) > 0 and constant_integers(node.optional_input(1)) == (*shape, 1)


def _is_row_mean(node: Node, keep_dims: bool = True) -> bool:
    if node.op != Reduce("Mean", keep_dims=keep_dims):
        return False
    return constant_integers(node.inputs[1]) in ((-1,), (rank_of(node.input(0)) - 1,))


def _over_root_mean_square(values: Pattern) -> Pattern:
    epsilon = named("epsilon", number())
    dropped = applied(partial(_is_row_mean, keep_dims=False), _square(values))
    square = applied(_is_row_mean, _square(values)) + epsilon | applied(_adds_last_axis, dropped + epsilon)
    root = unary("Sqrt", square)
    return values / root | values * (unary("Rsqrt", square) | number(1) / root)


class _Formula(RewriteRule):
    """Replaces a float32 formula of `x`."""

    pattern: ClassVar[Pattern]
    kind: ClassVar[str]

    def op(self, match: Match) -> Op:
        return Unary(self.kind)

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        match = self.pattern.match(node.output, links) if isinstance(node.op, Binary) else None
        if not match or not match["x"].element == node.output.element == FLOAT32:
            return None
        return (
            [Node(self.op(match), [match["x"]], node.outputs)] if match.constant_rank <= rank_of(match["x"]) else None
        )


class HardSwishFusion(_Formula):
    _gate = applied(Clamp((0, 6)), _X + 3) | applied(Binary("Add", (0, 6)), _X, 3, commutes=True)
    pattern = _product(_X, _gate, 1 / 6) | _X * applied(_is_hard_sigmoid, _X)
    kind = "HardSwish"


class GeluFusion(_Formula):
    pattern = _product(_X, unary("Erf", _X * math.sqrt(0.5)) + 1, 0.5)
    kind = "Gelu"


class GeluTanhFusion(_Formula):
    _cubic = _X + (_X**3 | _square(_X) * _X) * 0.044715
    pattern = _product(_X, unary("Tanh", _cubic * math.sqrt(2 / math.pi)) + 1, 0.5)
    kind = "GeluTanh"


class LayerNormFusion(_Formula):
    """Over the last axis. AffineFolding adds the gain and the offset."""

    pattern = _over_root_mean_square(_X - applied(_is_row_mean, _X))

    def op(self, match: Match) -> Op:
        return Normalize((-1,), match["epsilon"].tensor.data.item())


class RmsNormFusion(_Formula):
    pattern = _over_root_mean_square(_X)

    def op(self, match: Match) -> Op:
        return Normalize((-1,), match["epsilon"].tensor.data.item(), centered=False)
