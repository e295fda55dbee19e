"""Decision trees as tables, and the walk that takes all samples down all trees at once, a level at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import DTypeLike

from onert_py.ir import INT32, Array, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.control import repeated
from onert_py.loaders.onnx.ml.tables import constant, looked_up
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.shapes import extent, joined
from onert_py.ops.gather import GatherElements

MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER")
"""In the order in which TreeEnsemble numbers them."""
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER = range(len(MODES))


@dataclass
class Branches:
    """The nodes that are no leaves. A child is a number: first come those of the leaves, and then these."""

    modes: Array
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    passes_nan: Array

    def __post_init__(self) -> None:
        if len({len(column) for column in self.columns}) > 1:
            raise ValueError("its lists of nodes differ in length")

    @property
    def columns(self) -> list[Array]:
        return [getattr(self, each.name) for each in fields(self)]


@dataclass
class Forest:
    leaves: int
    roots: Array
    branches: Branches
    members: Mapping[int, Array]
    """The set of each MEMBER branch."""

    def leaves_reached(self, operator: Operator, x: Operand) -> Operand:
        """[samples, trees]"""
        shape = joined(operator, [extent(operator, x, 0), integers([self.roots.size])])
        nodes = operator.apply("Expand", constant(self.roots, np.int32), shape)
        if not self._levels(self.branches):
            return nodes
        branches = _SetSearches(self).branches()
        is_negated, bounds, children = _as_upper_bounds(branches, x.element.dtype)
        used, columns = np.unique(2 * branches.features + is_negated, return_inverse=True)
        x = operator.apply("Mul", operator.apply("Gather", x, integers(used // 2), axis=1), scalar(1 - used % 2 * 2, x))
        # A leaf leads to itself, so that shallow paths wait for the deep ones.
        child_table = constant(np.concatenate([np.arange(self.leaves).repeat(2), children.ravel()]), np.int32)
        column_table = constant(np.pad(columns, (self.leaves, 0)), np.int32)
        bound_table = scalar(np.pad(bounds, (self.leaves, 0)), x)

        def descend(inner: Operator, _: Operand, nodes: Operand) -> Operand:
            values = inner.compute(GatherElements(1), [x, looked_up(inner, column_table, nodes)])
            is_within = inner.apply("LessOrEqual", values, looked_up(inner, bound_table, nodes))
            places = inner.apply("Add", inner.apply("Add", nodes, nodes), cast(inner, is_within, INT32))
            return looked_up(inner, child_table, places)

        return repeated(operator, len(self._levels(branches)), nodes, descend)

    def owners(self) -> Array:
        """The tree of each leaf: -1 if none leads to it, and the number of trees if several do."""
        lowest, highest = np.full(self._size, self.roots.size), np.full(self._size, -1)
        np.minimum.at(lowest, self.roots, np.arange(self.roots.size))
        np.maximum.at(highest, self.roots, np.arange(self.roots.size))
        for level in self._levels(self.branches):
            for children in (self.branches.if_true[level], self.branches.if_false[level]):
                np.minimum.at(lowest, children, lowest[self.leaves + level])
                np.maximum.at(highest, children, highest[self.leaves + level])
        return np.where(lowest < highest, self.roots.size, highest)[: self.leaves]

    @property
    def _size(self) -> int:
        return self.leaves + len(self.branches.modes)

    def _levels(self, branches: Branches) -> list[Array]:
        """The branches, each after all that lead to it. Paths may join, as they do for a set of categories."""
        children = np.stack([branches.if_true, branches.if_false], 1) - self.leaves
        parents_left = np.bincount(children[children >= 0], minlength=len(children))
        levels, level = [], np.flatnonzero(parents_left == 0)
        while level.size:
            levels.append(level)
            below = children[level]
            below, counts = np.unique(below[below >= 0], return_counts=True)
            parents_left[below] -= counts
            level = below[parents_left[below] == 0]
        if parents_left.any():
            raise ValueError("its trees have a cycle")
        return levels


class _SetSearches:
    """Turns each test for a value or a set into a binary search, so that the walk needs only one kind of test."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._added: list[tuple[int, int, float, int, int, bool]] = []

    def branches(self) -> Branches:
        old = self._forest.branches
        replaced = np.flatnonzero(old.modes >= EQ)
        starts = []
        for at in replaced.tolist():
            self._add_test(at)
            starts.append(self._added.pop())  # a search's first branch is added last
        columns = [column.copy() for column in old.columns]
        for column, values in zip(columns, zip(*starts)):
            column[replaced] = values
        return Branches(*(map(np.append, columns, zip(*self._added)) if self._added else columns))

    def _add_test(self, at: int) -> None:
        mode, feature, threshold, inside, outside, passes_nan = (each[at] for each in self._forest.branches.columns)
        if mode == NEQ:
            inside, outside, passes_nan = outside, inside, False
        values = np.unique(self._forest.members[at]) if mode == MEMBER else np.array([threshold])
        search = self._add_search(feature, values, inside, outside) if values.size else outside
        if passes_nan or not values.size:  # only NaN is not below infinity
            self._add(LEQ, feature, np.inf, search, inside if passes_nan else outside)

    def _add_search(self, feature: int, values: Array, inside: int, outside: int) -> int:
        if values.size == 1:
            return self._add(LEQ, feature, values[0], self._add(GTE, feature, values[0], inside, outside), outside)
        lower, upper = np.array_split(values, 2)
        searches = [self._add_search(feature, half, inside, outside) for half in (lower, upper)]
        return self._add(LEQ, feature, lower[-1], *searches)

    def _add(self, mode: int, feature: int, threshold: float, if_true: int, if_false: int) -> int:
        self._added.append((mode, feature, threshold, if_true, if_false, False))
        return self._forest.leaves + len(self._forest.branches.modes) + len(self._added) - 1


def _as_upper_bounds(branches: Branches, dtype: DTypeLike) -> tuple[Array, Array, Array]:
    """Each test as `value <= bound`: whether the value is negated, the bound, and the children for no and for yes.

    NaN fails every comparison, so a test that it should pass is turned into its opposite, with the children swapped.
    """
    is_opposite = branches.passes_nan
    is_negated = np.isin(branches.modes, (GTE, GT)) ^ is_opposite
    is_strict = np.isin(branches.modes, (LT, GT)) ^ is_opposite
    with np.errstate(over="ignore"):
        thresholds = np.where(is_negated, -branches.thresholds, branches.thresholds).astype(dtype)
        just_below = np.nextafter(thresholds, np.full_like(thresholds, -np.inf))
    just_below[thresholds == -np.inf] = np.nan
    bounds = np.where(is_strict, just_below, thresholds)
    bounds[is_opposite & np.isnan(thresholds)] = np.inf
    children = np.stack([branches.if_false, branches.if_true], 1)
    return is_negated, bounds, np.where(is_opposite[:, None], children[:, ::-1], children)
