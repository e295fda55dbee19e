"""Making a Program of a compiled model, and adding to it whatever runs turn out to need."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import cast

import numpy as np

from onert_py.backends.bulk.loaded import CutKey
from onert_py.backends.bulk.recorder import NotCompiled, Recorder, Region
from onert_py.backends.cpu import host
from onert_py.cache.stores import Stores
from onert_py.exec.execution import CompiledModel, IExecutor
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.linear import Cut, LinearExecutor
from onert_py.exec.memory import is_mapped
from onert_py.exec.stage import MAX_PLANS, Step, kind_of
from onert_py.exec.stage_plan import StagePlan
from onert_py.ir import Array
from onert_py.ir.program import Fields, Program, cut_name

_MOST_CUTS_OF_A_GRAPH = 16
_MOST_BYTES = 64 << 20
"""Of code, tables and small constants, all of which every start reads."""
_LEAST_STORED_BYTES = 64 << 10
_MOST_SAVED_BYTES = 16 << 10
"""Explaining a guard runs its stage a second time, so each run of a stored plan saves the variables first."""


class Growth:
    """It changes the Program's description in place."""

    def __init__(self, model: CompiledModel, program: Program, stores: Stores) -> None:
        self.executors, self._variables = model.executors, model.variables
        self._name, self._description = program.name, program.description
        (self._cuts,) = self._description["graphs"].values()
        self._numbers = {graph: number for number, graph in enumerate(model.executors)}
        self.recorder = Recorder(host.host_target(), program, partial(_in_stores, stores, self._description["cache"]))
        self._live_cut = lru_cache(_MOST_CUTS_OF_A_GRAPH * len(self._numbers))(
            partial(_cut, list(model.executors.values()))
        )

    def cut(self, key: CutKey) -> tuple[Fields, Mapping[int, Array]]:
        cut = self._live_cut(key)
        fields = self.recorder.cut(cut, self._numbers)
        if len(self._cuts) < _MOST_CUTS_OF_A_GRAPH * len(self._numbers):
            self._cuts.setdefault(cut_name(*key), copy.deepcopy(fields))
        return fields, {each["value"]: values for each, values in zip(fields["constants"], cut.constants.values())}

    def step(self, key: CutKey, position: int) -> Step:
        return self._live_cut(key).steps[position]

    def plan(
        self, key: CutKey, position: int, inputs: Sequence[Array], numbers: list[int]
    ) -> tuple[StagePlan, Program | None]:
        """With the Program, if that has taken the plan in."""
        plan = cast(GraphStage, self.step(key, position)).new_plan(inputs, numbers)
        cut = self._cuts.get(cut_name(*key))
        if cut and len(plans := cut["steps"][position]["plans"]) < MAX_PLANS and self.recorder.size < _MOST_BYTES:
            with suppress(NotCompiled):
                fields = self.recorder.plan(plan, kind_of(inputs, numbers))
                state_bytes = sum(self._variables[name].nbytes for name in fields["variables"])
                if not fields["guards"] or state_bytes <= _MOST_SAVED_BYTES:
                    plans.append(fields)
                    return plan, self.program()
        return plan, None

    def program(self) -> Program:
        return self.recorder.program(self._name, self._description)


def _cut(executors: Sequence[IExecutor], key: CutKey) -> Cut:
    graph, wanted, given_up = key
    executor = cast(LinearExecutor, executors[graph])
    return executor.cut if wanted is None else executor.cutter(wanted, given_up)


def _in_stores(stores: Stores, fields: Fields, arrays: Sequence[Array]) -> list[Region | None]:
    """Large ones that planning has made get a store of their own."""
    large = [at for at, x in enumerate(arrays) if x.nbytes >= _LEAST_STORED_BYTES and not is_mapped(x)]
    holders = [stores.holder_of(x) if is_mapped(x) else None for x in arrays]
    contents = [arrays[at].reshape(-1).view(np.uint8) for at in large]
    with suppress(OSError):
        for at, piece in zip(large, stores.keep(contents) if contents else ()):
            holders[at] = piece, piece.offset
    pieces = [*map(tuple, fields["reads"]), *(holder[0] for holder in holders if holder)]
    fields["reads"] = list(dict.fromkeys(pieces))
    return [holder and (-1 - holder[0].store, holder[1]) for holder in holders]
