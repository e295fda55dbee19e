"""What a launch with loops in it knows of its tensors, and when each needs its storage."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.copies import whole_copy
from onert_py.backends.cpu.runtime.plan import Ref, Task
from onert_py.ir import Operand, Tensor
from onert_py.ir.dims import Undecided
from onert_py.ir.shapes import Tensors


class Storage:
    """`stored` has each tensor as it is defined. In `known`, those that a pass has loaded hold symbols too."""

    def __init__(self, stored: Tensors, machine: Machine) -> None:
        self.stored, self.known, self.machine = stored, Tensors(stored), machine
        self.steps: list[Sequence[Operand]] = []
        self.aliases: dict[Operand, Operand] = {}

    def define(self, operand: Operand, tensor: Tensor) -> None:
        if operand in self.stored:  # its graph is called from two places
            raise Undecided
        self.stored[operand] = self.known[operand] = tensor

    def alias(self, operand: Operand, source: Operand) -> None:
        self.define(operand, self.known[source])
        self.share(operand, source)

    def share(self, operand: Operand, source: Operand) -> None:
        self.aliases[operand] = source
        self.use(source, operand)

    def use(self, *operands: Operand) -> None:
        self.steps.append(operands)

    def owner(self, operand: Operand) -> Operand:
        """The first of those that share its storage."""
        while operand in self.aliases:
            operand = self.aliases[operand]
        return operand

    def ref(self, operand: Operand) -> Ref:
        return Ref.of(operand, self.known[operand])

    def copy(self, source: Operand, target: Operand) -> Task:
        """The first copy into a target gives it its shape."""
        tensor = self.known[source]
        if target not in self.stored:
            self.define(target, Tensor(target.element, tensor.shape))
        if tensor.shape != self.stored[target].shape or tensor.dtype.itemsize > 8:
            raise Undecided
        self.use(source, target)
        return whole_copy(self.stored[target], self.ref(source), Ref(target), self.machine)

    def copy_at_once(self, sources: Sequence[Operand], targets: Sequence[Operand]) -> Task:
        """A source may lie where one of the targets does."""
        moves = [(x, target) for x, target in zip(sources, targets) if not self._is_in(x, target)]
        aside = {x: Operand(x.element) for x, _ in moves if self.owner(x) in targets}
        copies = [*aside.items(), *((aside.get(x, x), target) for x, target in moves)]
        return [call for source, target in copies for call in self.copy(source, target)]

    def _is_in(self, source: Operand, target: Operand) -> bool:
        return self.owner(source) is target and self.known[source].shape == self.stored[target].shape
