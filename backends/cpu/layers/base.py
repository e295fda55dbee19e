"""What all native layers share."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Generic, TypeVar, cast

from onert_py.backends.cpu.codegen.linker import NeedsLibrary
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import NotNative, require
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.plan import Constant, Guard, Plan, Ref, Temporary
from onert_py.backends.reference import ReferenceLayer
from onert_py.exec import Frame, IFunction, NopFunction
from onert_py.ir import Node, Op, Operand, Shape
from onert_py.ir.dims import Undecided
from onert_py.ir.shapes import Tensors
from onert_py.ops.fused import Fused, members_of
from onert_py.ops.movement import Movement

OpType = TypeVar("OpType", bound=Op, covariant=True)


class NativeLayer(IFunction, Generic[OpType]):
    """Runs one node, which may be Fused. `pack` is called once, and `plan` for each class of sizes.

    A plan that needs numbers raises Undecided, as any use of a Dim as one does. It is then made for each new shape.

    Tensors are row-major, and dense unless it `takes_pitch`.
    A plan never writes its inputs, unless it runs `in_place`, and may read up to HOST_SLACK bytes past any.
    """

    takes_empty = False

    def __init__(self, node: Node, machine: Machine, expected: Tensors) -> None:
        self.node = node
        self.op = cast(OpType, node.op)
        self.members = members_of(node)
        self.machine = machine
        body = node.op.body if isinstance(node.op, Fused) else node
        self._outer = dict(zip([*body.inputs, *body.outputs], [*node.inputs, *node.outputs]))
        is_expected = expected.has_inputs_of(node) and all(out in expected for out in node.outputs)
        self._expected = self._own_tensors(expected) if is_expected else None
        self._constants: dict[Operand, Constant] = {}
        self._latest: tuple[object, IFunction] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    @classmethod
    def check(cls, node: Node, op: Any) -> None:
        """Raise NotNative if the layer cannot run the node."""

    def pack(self, expected: Tensors | None) -> None:
        """Lay the weights out for the kernels. The expected shapes may guide that, but any shapes must work."""

    @abstractmethod
    def plan(self, tensors: Tensors) -> Plan:
        """The calls for these shapes. None is empty, unless the layer `takes_empty` ones."""

    def prepare(self) -> None:
        self.pack(self._expected)
        if self._expected is not None:
            self._for_numbers(self._expected)

    def specialize(self, tensors: Tensors) -> IFunction:
        own = self._own_tensors(tensors)
        if not any(tensor.is_symbolic for tensor in own.values()):
            function = self._for_numbers(own)
            return function.unjoined() if isinstance(function, Launch) else function
        try:
            return self._compiled(own)
        except Undecided:
            return self

    def bind(self, frame: Frame) -> IFunction:
        return self._for_numbers(self._own_tensors(frame.tensors)).bind(frame)

    def run(self, frame: Frame) -> None:
        self.bind(frame).run(frame)

    def ref(self, operand: Operand, tensors: Tensors) -> Ref:
        """Where kernels find an operand of one of the members."""
        if operand.data is not None:
            if operand not in self._constants:
                self._constants[operand] = self.machine.shared(Constant(operand.data))
            return Ref(self._constants[operand])
        return Ref.of(self._outer.get(operand) or operand, tensors[operand])

    def view(self, operand: Operand, tensors: Tensors, wanted: Shape | None = None) -> View:
        """Stretched to the wanted shape, if there is one."""
        shape, size = tensors[operand].shape, operand.element.dtype.itemsize
        return View.broadcast(self.ref(operand, tensors), shape, size, wanted, tensors.pitch(operand))

    def guarded(self, plan: Plan) -> Ref:
        """The int32 in which the plan's kernels must say whether the inputs are bad. evaluate() then says why."""
        plan.guard = Guard(plan.reserve(4, Temporary.SHARED), ReferenceLayer(self.node))
        return plan.guard.word

    def _own_tensors(self, tensors: Tensors) -> Tensors:
        if isinstance(self.node.op, Fused):
            own = self.node.op.tensors(tensors.inputs_of(self.node))
        else:
            operands = (*self.node.present_inputs, *self.node.outputs)
            own = Tensors((operand, tensors[operand]) for operand in operands if not operand.is_constant)
        parts = {inner: tensors.parts[x] for inner, x in self._outer.items() if inner and x and x in tensors.parts}
        own.parts = {inner: part for inner, part in parts.items() if part.pitch or isinstance(self.op, Movement)}
        own.rooms = {inner: tensors.rooms[x] for inner, x in self._outer.items() if inner and x and x in tensors.rooms}
        return own

    def _for_numbers(self, tensors: Tensors) -> IFunction:
        key = (
            [(tensor.shape, None if tensor.values is None else tensor.data.tobytes()) for tensor in tensors.values()],
            tensors.parts,
            tensors.rooms,
        )
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._compiled(tensors)
        return latest[1]

    def _compiled(self, tensors: Tensors) -> IFunction:
        if tensors.has_empty_result(self.members[-1]):
            return NopFunction()
        try:
            require(self.takes_empty or all(tensor.size for tensor in tensors.values()), "a tensor is empty")
            plan = self.plan(tensors)
            if plan.in_place is not None and self.members[-1].output in tensors.rooms:
                plan.calls = plan.in_place
            return self.machine.launch(plan) if plan.calls else NopFunction()
        except (NotNative, NeedsLibrary):  # a freak of the shapes, such as an empty input, or of the target
            return ReferenceLayer(self.node)
