"""Integers that only a pass of a loop can tell, such as its counter, as symbols."""

from __future__ import annotations

from enum import IntEnum

from onert_py.backends.cpu.runtime.plan import Leave, Task, when
from onert_py.ir.dims import Atom, Condition, Undecided, atom_of, maximum, substituted, symbol, symbols_of
from onert_py.ir.size_class import size_class_in_charge


class Status(IntEnum):
    """Why a launch with a loop in it has returned."""

    DONE = 0
    OUT_OF_FUEL = 1
    STACKS_FULL = 2
    OFF_PLAN = 3
    """A pass has met values that were not planned for. Python then runs the loop, and reports any error."""


class PassValues:
    """They are planned for as in the first pass, and the launch checks each answer that the plan relies on."""

    def __init__(self) -> None:
        self._size_class = size_class_in_charge()
        self._first: dict[Atom, int] = {}

    def symbol(self, first: int, low: int, high: int) -> int:
        name = symbol(low, high)
        self._first[atom_of(name)] = self._size_class.example.numbers[atom_of(name)] = first
        return name

    def vary(self, *extents: int) -> bool:
        return not symbols_of(extents).isdisjoint(self._first)

    def steady(self, extent: int) -> int:
        """The first pass's, which the others are then checked against."""
        first = substituted(extent, self._first, {})
        if extent != first:
            raise Undecided
        return first

    def checks(self) -> Task:
        """Of the answers that have been given since the last call."""
        answers = self._size_class.answers
        varying = [condition for condition in answers if self.vary(condition.value)]
        return [call for each in varying for call in off_plan_if(_fails(each, answers.pop(each)))]


def off_plan_if(condition: int) -> Task:
    return when(condition, lambda: [Leave(Status.OFF_PLAN)])


def _fails(condition: Condition, answer: bool) -> int:
    """Above 0 if the condition does not come out as answered."""
    shortfall = maximum(condition.value, -condition.value) if condition.is_equation else -condition.value
    return shortfall if answer else 1 - shortfall
