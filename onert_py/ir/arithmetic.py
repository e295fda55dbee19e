"""Dims and conditions as straight-line integer arithmetic, which a Program stores and any language can run.

Each instruction is a list: an operator and its operands. An operand is the position of an earlier instruction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Evaluator = Callable[[Any], Any]
"""From the sizes to the results, or to None if a comparison fails."""
SIZE, SUM, MIN, MAX, DIVIDE = "size", "sum", "min", "max", "div"
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", ">=": "<"}
_FORMULAS = {MIN: "{0} if {0} < {1} else {1}", MAX: "{1} if {0} < {1} else {0}", DIVIDE: "{0} // {1} if {1} else 0"}


class Arithmetic(NamedTuple):
    """SIZE takes a key of the sizes. SUM takes terms, each a coefficient and then its factors."""

    instructions: Sequence[Sequence[Any]]
    results: Sequence[int]

    @property
    def needs_python(self) -> bool:
        """An operator is a function."""
        return any(callable(instruction[0]) for instruction in self.instructions)

    def compiled(self) -> Evaluator:
        """Only whole numbers and names of our own are written into the source."""
        objects: dict[str, Any] = {}
        names: list[str] = []
        lines = ["def evaluate(sizes):"]

        def named(value: object) -> str:
            objects[f"object{len(objects)}"] = value
            return f"object{len(objects) - 1}"

        for operator, *operands in self.instructions:
            if operator == SIZE:
                text = f"sizes[{operands[0] if type(operands[0]) is int else named(operands[0])}]"
            elif operator == SUM:
                text = " + ".join(_product(term, names) for term in operands)
            elif operator in _OPPOSITES:
                lines.append(f"if {names[operands[0]]} {_OPPOSITES[operator]} {names[operands[1]]}: return")
                text = "0"
            elif callable(operator):
                text = f"{named(operator)}({', '.join(names[at] for at in operands)})"
            else:
                text = _FORMULAS[operator].format(*(names[at] for at in operands))
            names.append(text if text.isdecimal() else f"v{len(names)}")
            lines += [] if text.isdecimal() else [f"{names[-1]} = {text}"]
        lines.append(f"return [{', '.join(names[at] for at in self.results)}]")
        exec("\n ".join(lines), objects)
        return objects.pop("evaluate")


def _product(term: Sequence[int], names: Sequence[str]) -> str:
    coefficient, factors = int(term[0]), [names[at] for at in term[1:]]
    return "*".join(factors if factors and coefficient == 1 else [str(coefficient), *factors])
