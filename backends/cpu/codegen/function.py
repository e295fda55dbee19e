"""A function of LLVM IR, written as text. It is emitted in its final form, so no optimisation passes need run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from onert_py.backends.cpu.codegen.values import I32, I64, POINTER, Type, Value
from onert_py.backends.cpu.codegen.vectors import per_register, split
from onert_py.backends.cpu.target import Target

# Without the widths, LLVM would split 512-bit vectors in two.
_ATTRIBUTES = 'nounwind "no-builtins" "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class Cell:
    """A variable on the stack, for kernels that branch."""

    def __init__(self, address: Value, type: Type) -> None:
        self._address, self._type = address, type

    @property
    def value(self) -> Value:
        return self._address.load(self._type)

    @value.setter
    def value(self, value: Value) -> None:
        self._address.store(value)


class Function:
    """`void kernel(i64 *arguments, ptr *regions)`. Arguments are read in order; a pointer is a region and an offset."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.word = I32 if target.is_armv7 else I64
        """The type of counts and offsets. Those in memory take 64 bits, of which 32-bit code reads the low half."""
        self.arguments = Value(self, POINTER, "%arguments")
        self.regions = Value(self, POINTER, "%regions")
        self._lines: list[str] = []
        self._allocations: list[str] = []
        self._declarations: dict[str, str] = {}
        self._block = "entry"
        self._words_read = 0

    def integer_argument(self) -> Value:
        self._words_read += 1
        return (self.arguments + 8 * (self._words_read - 1)).load(self.word)

    def pointer_argument(self) -> Value:
        return (self.regions + self.integer_argument() * 8).load(POINTER) + self.integer_argument()

    def literal(self, type: Type, number: float) -> Value:
        return Value.literal(self, type, number)

    def stack(self, size: int) -> Value:
        """The address of `size` bytes of this call's own."""
        name = f"%stack{len(self._allocations)}"
        self._allocations.append(f"{name} = alloca [{size} x i8], align 64")
        return Value(self, POINTER, name)

    def emit(self, type: Type, instruction: str) -> Value:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return Value(self, type, name)

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def call(self, name: str, result: Type, *arguments: Value, flags: str = "") -> Value:
        return self.emit(result, f"call {flags} {self._declared(name, result, arguments)}")

    def call_void(self, name: str, *arguments: Value) -> None:
        self.do(f"call {self._declared(name, 'void', arguments)}")

    def prefetch(self, address: Value, level: int = 2) -> None:
        """Into the cache of that level. Any address will do."""
        reading, locality, data = (self.literal(I32, flag) for flag in (0, 4 - level, 1))
        self.call_void("llvm.prefetch.p0", address, reading, locality, data)

    def fence(self, finished: Sequence[Value]) -> None:
        """No instruction: these vectors are computed before any later load or `held_back` value.

        LLVM starts work early to hide latencies, even where it must then spill a tile's sums.
        """
        registers = [part for each in finished for part in split(each, 8 * self.target.vector_bytes // each.type.bits)]
        constraints = ",".join(self._register_class for _ in registers)
        self.do(f'call void asm sideeffect "", "{constraints}"({", ".join(map(str, registers))})')

    def held_back(self, vector: Value) -> Value:
        """The same value, which nothing can use until the stores and fences before it are passed."""
        return per_register(self._held_back, vector)

    def _held_back(self, register: Value) -> Value:
        return self.emit(
            register.type, f'call {register.type} asm sideeffect "", "={self._register_class},0"({register})'
        )

    @property
    def _register_class(self) -> str:
        return "w" if self.target.is_arm else "v"

    def _declared(self, name: str, result: Type | str, arguments: tuple[Value, ...]) -> str:
        self._declarations[name] = f"declare {result} @{name}({', '.join(str(each.type) for each in arguments)})"
        return f"{result} @{name}({', '.join(map(str, arguments))})"

    @contextmanager
    def repeat(self, carried: list[Value]) -> Iterator[list[Value]]:
        """A loop that goes round again while the condition that its body appends to the yielded list holds.

        The body replaces items of `carried` to pass them to the next round, or out of the loop.
        """
        before, head = self._block, self._label("loop")
        self.do(f"br label %{head}")
        self._begin(head)
        initial, first_phi = list(carried), len(self._lines)
        carried[:] = [self.emit(value.type, f"phi {value.type} [{value.name}, %{before}]") for value in initial]
        condition: list[Value] = []
        yield condition
        for line, value in enumerate(carried, first_phi):
            self._lines[line] += f", [{value.name}, %{self._block}]"
        after = self._label("after")
        self.do(f"br {condition[0]}, label %{head}, label %{after}")
        self._begin(after)

    def range(self, stop: Value | int, step: int = 1, carried: list[Value] | None = None) -> Iterator[Value]:
        """Yields once, the index of a loop from 0. The loop runs at least once, whatever `stop` is."""
        carried = [] if carried is None else carried
        state = [self.literal(self.word if isinstance(stop, int) else stop.type, 0), *carried]
        if isinstance(stop, int) and stop <= step:
            yield state[0]
            return
        with self.repeat(state) as again:
            index, *carried[:] = state
            yield index
            state[:] = index + step, *carried
            # Told the exact end, LLVM counts down on Arm, or compares a pointer that moves anyway.
            is_exact = self.target.is_arm and isinstance(stop, int) and stop % step == 0
            again.append(state[0].differs(stop) if is_exact else state[0] < stop)

    def overlapping_range(self, stop: Value, step: int) -> Iterator[Value]:
        """Starts of whole steps that cover `stop`, which is at least `step`. The last one moves back to fit."""
        last = stop - step
        for start in self.range(stop, step):
            yield start.at_most(last)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = self._label("then"), self._label("after")
        self.do(f"br {condition}, label %{then}, label %{after}")
        self._begin(then)
        yield
        self.do(f"br label %{after}")
        self._begin(after)

    def cell(self, initial: Value) -> Cell:
        cell = Cell(self.stack(initial.type.size), initial.type)
        cell.value = initial
        return cell

    @contextmanager
    def looping(self, test: Callable[[], Value]) -> Iterator[None]:
        """A loop that is tested before each round. What changes from round to round lives in cells."""
        with self.repeat([]) as again:
            again.append(test())
            with self.when(again[0]):
                yield

    def each(self, stop: Value) -> Iterator[Value]:
        """As range(), for a loop that may have no rounds."""
        with self.when(stop > 0):
            yield from self.range(stop)

    def _label(self, hint: str) -> str:
        return f"{hint}{len(self._lines)}"

    def _begin(self, block: str) -> None:
        self.do(f"{block}:")
        self._block = block

    def __str__(self) -> str:
        head = f"define void @kernel({self.arguments}, {self.regions}) {_ATTRIBUTES} {{\nentry:"
        return "\n".join([head, *self._allocations, *self._lines, "ret void\n}", *self._declarations.values()])
