"""Where a stage keeps its tensors: as planned for a class of sizes, and as allocated for one execution."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from onert_py.exec.exchange import Recycler
from onert_py.exec.memory import HOST, Memory

if TYPE_CHECKING:
    from onert_py.ir import Operand

MAX_ARENA_BYTES = 1 << 36
EXCHANGED_BYTES = 32 << 10
"""From this size on it is quicker to hand a tensor's buffer over than to copy its values."""
MOST_COPIED_BYTES = 4 << 20
"""Of inputs and results. Below this it is quicker still to copy, if that spares binding for each run."""


class BufferPlan(NamedTuple):
    memory: Memory
    size: int
    """In bytes. It may be a Dim."""
    is_exchangeable: bool = False
    """It holds nothing but one of the stage's inputs or outputs."""


class Home(NamedTuple):
    """A buffer's number, and an offset in bytes."""

    buffer: int
    offset: int = 0


class MemoryPlan(NamedTuple):
    buffers: Sequence[BufferPlan]
    homes: Mapping[Operand, Home]


class Buffer(NamedTuple):
    content: Any
    address: int
    """0 on a device."""
    size: int = 0
    """Of one in an arena."""


class Arena:
    """A stage's buffers in one execution. All its plans share them, and each only ever grows."""

    def __init__(self) -> None:
        self.buffers: dict[tuple[Memory, int], Buffer] = {}
        self.recyclers: dict[int, Recycler] = defaultdict(Recycler)
        """For the buffers that are exchanged."""

    def buffer(self, memory: Memory, number: int, size: int) -> Buffer:
        old = self.buffers.get((memory, number))
        if old is None or size > old.size:
            size = max(size, min(old.size * 3 // 2, memory.max_buffer_bytes)) if old else size
            content = memory.allocate(max(size, 1))
            self.buffers[memory, number] = Buffer(content, content.ctypes.data if memory is HOST else 0, size)
        return self.buffers[memory, number]
