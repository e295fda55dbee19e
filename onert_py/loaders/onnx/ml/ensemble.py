"""Reading the two forms of a tree ensemble, and combining the votes of its leaves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, Array, Operand
from onert_py.ir.verifier import is_too_large
from onert_py.loaders.onnx.casts import FLOAT64
from onert_py.loaders.onnx.ml.forest import MEMBER, MODES, Branches, Forest
from onert_py.loaders.onnx.ml.tables import constant, floats, looked_up, samples, weighted
from onert_py.loaders.onnx.operator import Operator, integers

_COMBINERS = {"Sum": (np.add, 0.0), "Max": (np.maximum, -np.inf), "Min": (np.minimum, np.inf)}


@dataclass
class Votes:
    """Each adds a weight to a target, for the samples that reach its leaf."""

    leaves: Array
    targets: Array
    weights: Array


class Ensemble:
    def __init__(self, operator: Operator, forest: Forest, votes: Votes, targets: int) -> None:
        if targets < 1 or is_too_large((max(forest.leaves, forest.roots.size), targets), 8):
            raise ValueError(f"it cannot have {targets} targets")
        if not len(votes.leaves) == len(votes.targets) == len(votes.weights):
            raise ValueError("its lists of weights differ in length")
        _require_below(votes.targets, targets, "target")
        _require_below(forest.branches.features, 2**31, "feature")
        x = samples(operator, FLOAT64 if operator.input(0).element == FLOAT64 else FLOAT32)
        self.votes, self.targets, self.trees = votes, targets, forest.roots.size
        self._operator, self._dtype = operator, x.element.dtype
        self._reached = forest.leaves_reached(operator, x)
        self._owners = forest.owners()

    def combined(self, kind: str, weights: Array | None = None) -> Operand:
        """[samples, targets]: the Sum, Max or Min of the votes. Without any, that is 0 or an infinity."""
        operator, (combine, nothing) = self._operator, _COMBINERS[kind]
        weights = self.votes.weights if weights is None else weights
        if kind == "Sum" and (choices := self._target_of_each_tree()) is not None:
            by_leaf = np.bincount(self.votes.leaves, weights, len(self._owners))
            by_tree = looked_up(operator, constant(by_leaf, self._dtype), self._reached)
            return weighted(operator, by_tree, np.arange(self.targets)[:, None] == choices)
        table = np.full((len(self._owners), self.targets), nothing)
        combine.at(table, (self.votes.leaves, self.votes.targets), weights)
        by_tree = looked_up(operator, constant(table, self._dtype), self._reached)
        return operator.apply(f"Reduce{kind}", by_tree, integers([1]), keepdims=0)

    def has_votes(self) -> Operand:
        """For each sample and target; or a constant, for each target, if the samples cannot differ in that."""
        pairs = np.unique(self.votes.leaves * self.targets + self.votes.targets)
        owners, targets = self._owners[pairs // self.targets], pairs % self.targets
        voting = np.zeros((self.trees + 2, self.targets), np.int64)  # two more rows take shared and unreached leaves
        np.add.at(voting, (owners, targets), 1)
        sizes = np.bincount(self._owners[self._owners >= 0], minlength=self.trees + 1)
        is_certain = (voting[: self.trees] == sizes[: self.trees, None]).any(0) & (sizes[self.trees] == 0)
        if (is_certain | ~voting.any(0)).all():
            return constant([is_certain], np.bool_)
        counts = self.combined("Sum", np.ones(len(self.votes.leaves)))
        return self._operator.apply("Greater", counts, constant(0, self._dtype))

    def _target_of_each_tree(self) -> Array | None:
        """If each has only one, as boosted trees do, a leaf needs no row of weights for all targets."""
        choices, owners = np.zeros(self.trees + 2, np.int64), self._owners[self.votes.leaves]
        choices[owners] = self.votes.targets
        is_single = (choices[owners] == self.votes.targets).all() and (owners < self.trees).all()
        return choices[: self.trees] if is_single else None


def read_numbered_nodes(operator: Operator, prefix: str, targets: int) -> Ensemble:
    """The older form, in which branches and leaves share lists, and each has a number within its tree."""
    trees = _ints(operator, "nodes_treeids")
    numbers = _ints(operator, "nodes_nodeids")
    modes = _mode_numbers(operator.attribute("nodes_modes"))
    lists = [_ints(operator, f"nodes_{name}") for name in ("featureids", "truenodeids", "falsenodeids")]
    thresholds = floats(operator, "nodes_values")
    passes_nan = _passes_nan(operator, len(modes))
    if not len(modes) or any(len(each) != len(modes) for each in (trees, numbers, thresholds, passes_nan, *lists)):
        raise ValueError("its lists of nodes are empty, or differ in length")
    is_branch = modes >= 0
    leaves = int((~is_branch).sum())
    places = np.argsort(np.argsort(is_branch, kind="stable"))
    place_of = dict(zip(zip(trees.tolist(), numbers.tolist()), places.tolist()))
    if len(place_of) < len(places):
        raise ValueError("two nodes of a tree have the same number")

    def found(trees: Array, numbers: Array) -> Array:
        try:
            return np.array([place_of[key] for key in zip(trees.tolist(), numbers.tolist(), strict=True)], np.int64)
        except KeyError as error:
            raise ValueError("tree {} has no node {}".format(*error.args[0])) from None

    features, *children = (each[is_branch] for each in lists)
    if_true, if_false = (found(trees[is_branch], each) for each in children)
    branches = Branches(modes[is_branch], features, thresholds[is_branch], if_true, if_false, passes_nan[is_branch])
    roots = places[np.sort(np.unique(trees, return_index=True)[1])]
    voters = found(_ints(operator, f"{prefix}_treeids"), _ints(operator, f"{prefix}_nodeids"))
    columns = [voters, _ints(operator, f"{prefix}_ids"), floats(operator, f"{prefix}_weights")]
    votes = Votes(*(column[voters < leaves] for column in columns))  # old exporters give branches weights too
    return Ensemble(operator, Forest(leaves, roots, branches, {}), votes, targets)


def read_separate_leaves(operator: Operator) -> Ensemble:
    """TreeEnsemble's form, in which each leaf has one vote."""
    targets = _ints(operator, "leaf_targetids")
    modes = _ints(operator, "nodes_modes")
    _require_below(modes, len(MODES), "mode")

    def children(side: str) -> Array:
        numbers = _ints(operator, f"nodes_{side}nodeids")
        is_leaf = _ints(operator, f"nodes_{side}leafs") != 0
        _require_below(numbers[is_leaf], len(targets), "leaf")
        _require_below(numbers[~is_leaf], len(modes), "node")
        return np.where(is_leaf, numbers, numbers + len(targets))

    features = _ints(operator, "nodes_featureids")
    thresholds = floats(operator, "nodes_splits")
    passes_nan = _passes_nan(operator, len(modes))
    branches = Branches(modes, features, thresholds, children("true"), children("false"), passes_nan)
    roots = _ints(operator, "tree_roots")
    _require_below(roots, len(modes), "node")
    forest = Forest(len(targets), roots + len(targets), branches, _member_sets(operator, modes))
    votes = Votes(np.arange(len(targets)), targets, floats(operator, "leaf_weights"))
    return Ensemble(operator, forest, votes, operator.attribute("n_targets"))


def _member_sets(operator: Operator, modes: Array) -> dict[int, Array]:
    """A NaN ends each set."""
    values = floats(operator, "membership_values")
    owners = np.flatnonzero(modes == MEMBER).tolist()
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    if len(sets) < len(owners):
        raise ValueError(f"it has too few sets of membership_values for its {len(owners)} nodes that need one")
    return {owner: each[~np.isnan(each)] for owner, each in zip(owners, sets)}


def _mode_numbers(names: tuple[str, ...]) -> Array:
    """A leaf's is -1."""
    numbers = {name: at for at, name in enumerate(("LEAF", *MODES[:MEMBER]), -1)}
    if unknown := set(names) - numbers.keys():
        raise UnsupportedError(f"nodes of mode {min(unknown)!r}")
    return np.array([numbers[name] for name in names], np.int64)


def _passes_nan(operator: Operator, count: int) -> Array:
    return np.array(operator.attribute("nodes_missing_value_tracks_true", ()) or np.zeros(count), np.bool_)


def _ints(operator: Operator, name: str) -> Array:
    return np.asarray(operator.attribute(name), np.int64).ravel()


def _require_below(numbers: Array, count: int, what: str) -> None:
    strays = numbers[(numbers < 0) | (numbers >= count)]
    if strays.size:
        raise ValueError(f"it has no {what} {strays[0]}")
