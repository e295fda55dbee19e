"""The units of work that backends generate and executors run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution, IExecutor
from onert_py.exec.frame import Frame
from onert_py.ir import Array, Node, Operand, Tensor
from onert_py.ir.shapes import Tensors


class IFunction(ABC):
    """The work of a node. It reads its inputs from a frame and fills its outputs there; it never writes an input
    unless `updated_input` has offered it.
    """

    def prepare(self) -> None:
        """Do the work that needs only the model, such as packing weights. Called exactly once, by gen_kernels."""

    def specialize(self, tensors: Tensors) -> IFunction:
        """A function that serves a whole class of sizes, and is quick to bind. The tensors' extents may be Dims."""
        return self

    def bind(self, frame: Frame) -> IFunction:
        """The function to run on this frame, with all that depends on its shapes and addresses worked out."""
        return self

    @abstractmethod
    def run(self, frame: Frame) -> None: ...

    def takes_pitch(self, operand: Operand) -> bool:
        """Whether the rows of this input or output may have gaps between them. Tensors.pitch() then tells."""
        return False

    def updated_input(self) -> Operand | None:
        """An input whose storage the output may have. Tensors.rooms then has both, and the function writes there."""
        return None

    def takes_room(self, operand: Operand) -> bool:
        """Whether this input or output may fill only a corner of its storage. Tensors.rooms then tells."""
        return False

    def absorb(self, following: IFunction) -> bool:
        """Take over the work of the next specialized or bound function, if doing both in one call is cheaper."""
        return False

    def seal(self, frame: Frame) -> None:
        """No more will be absorbed: do now what would otherwise slow the first run."""


class NopFunction(IFunction):
    """For a node whose output is an alias of its input."""

    def run(self, frame: Frame) -> None:
        pass


class FunctionSequence(IFunction):
    def __init__(self, functions: Iterable[IFunction] = ()) -> None:
        self.functions = list(functions)

    def prepare(self) -> None:
        for function in self.functions:
            function.prepare()

    def specialize(self, tensors: Tensors) -> IFunction:
        functions: list[IFunction] = []
        may_absorb = False
        for general in self.functions:
            function = general.specialize(tensors)
            if isinstance(function, NopFunction) or (may_absorb and functions[-1].absorb(function)):
                continue
            functions.append(function)
            may_absorb = function is not general
        return FunctionSequence(functions)

    def bind(self, frame: Frame) -> IFunction:
        bound: list[IFunction] = []
        for function in (function.bind(frame) for function in self.functions):
            if not isinstance(function, NopFunction) and not (bound and bound[-1].absorb(function)):
                bound.append(function)
        for function in bound:
            function.seal(frame)
        if not bound:
            return NopFunction()
        return bound[0] if len(bound) == 1 else FunctionSequence(bound)

    def run(self, frame: Frame) -> None:
        for function in self.functions:
            function.run(frame)


class HookFunction(IFunction):
    """A function between two callbacks. It never merges with its neighbours."""

    def __init__(self, function: IFunction, setup: Callable[[Frame], None], teardown: Callable[[Frame], None]) -> None:
        self.function = function
        self.setup = setup
        self.teardown = teardown

    def prepare(self) -> None:
        self.function.prepare()

    def specialize(self, tensors: Tensors) -> IFunction:
        return HookFunction(self.function.specialize(tensors), self.setup, self.teardown)

    def bind(self, frame: Frame) -> IFunction:
        return HookFunction(self.function.bind(frame), self.setup, self.teardown)

    def run(self, frame: Frame) -> None:
        self.setup(frame)
        self.function.run(frame)
        self.teardown(frame)


class IHostFunction(IFunction):
    """A node computed from arrays to arrays. Only these can run nodes whose output shapes depend on values."""

    def __init__(self, node: Node) -> None:
        self.node = node

    @abstractmethod
    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]: ...

    @property
    def executor(self) -> IExecutor | None:
        """One that does the same from the node's inputs to its outputs, and can stand for a graph of only this node."""
        return None

    def pruned(self, wanted: Sequence[Operand]) -> IHostFunction:
        """A function whose node may have only these of the outputs."""
        return self

    def run(self, frame: Frame) -> None:
        inputs = [Tensor.holding(frame.array(x), x.element) if x else None for x in self.node.inputs]
        for operand, result in zip(self.node.outputs, self.compute(inputs, frame.execution)):
            target = frame.array(operand)
            if result.shape != target.shape:
                raise ExecutionError(f"{self.node} gave shape {list(result.shape)}, not {list(target.shape)}")
            target[...] = result
