"""Running a model on a chosen target, with guards round every buffer. It needs no pytest, so it also runs emulated."""

import ctypes
import mmap
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

import onert_py
from onert_py.backends.cpu import host, machine
from onert_py.backends.cpu.convolution import direct
from onert_py.backends.cpu.runtime import launch
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.pool import Leader
from onert_py.backends.cpu.target import TARGETS
from onert_py.backends.reference import ReferenceLayer
from onert_py.exec import memory_planner
from onert_py.exec.buffers import Arena, Buffer
from onert_py.exec.memory import HOST_ALIGNMENT, HOST_SLACK, HostMemory

POISON = 0xFF
"""As a float it is NaN, so a result that depends on a byte that nothing wrote is wrong too."""
_mprotect = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(
    ("mprotect", ctypes.CDLL(None))
)
_init_machine = machine.Machine.__init__


def _with_small_weights(self, target, threads, cache_bytes, options):
    """Only `compile` offers the option."""
    _init_machine(self, target, threads, cache_bytes, replace(options, small_weights=True))


@dataclass(frozen=True)
class Setup:
    target: str
    threads: int = 1
    cache_bytes: int = 1 << 20
    disabled: tuple = ()
    """Fusions."""
    strict: bool = True
    fp16: bool = False
    small_weights: bool = False
    is_out_of_order: bool = False
    reads_in_one_stream: bool = False

    @property
    def tuned_target(self):
        tuning = {"is_out_of_order": self.is_out_of_order, "reads_in_one_stream": self.reads_in_one_stream}
        return replace(TARGETS[self.target], **tuning)

    @contextmanager
    def installed(self):
        """Work is shared out however small it is. If `strict`, no layer may hand its shapes to `reference`."""
        with ExitStack() as stack:
            stack.enter_context(patch.object(host, "host_target", return_value=self.tuned_target))
            stack.enter_context(patch.object(host, "cache_bytes", return_value=self.cache_bytes))
            stack.enter_context(patch.object(machine, "_MIN_TASK_CYCLES", 1))
            stack.enter_context(patch.object(machine, "_STREAMED_BYTES", 0))
            if self.small_weights:
                stack.enter_context(patch.object(direct, "SLIGHT_GROWTH", 0))
                stack.enter_context(patch.object(machine.Machine, "__init__", _with_small_weights))
            if self.strict:
                stack.enter_context(patch.object(ReferenceLayer, "compute", side_effect=AssertionError("not native")))
            yield

    def session(self, model):
        options = {"strict": self.strict, "disabled_transformers": self.disabled, "fp16": self.fp16}
        return onert_py.Session(model, "cpu", self.threads, **options)

    def kernels(self, model):
        """The specs that the model asks for. None is compiled."""
        with self.installed(), patch.object(CodeLibrary, "__getitem__", autospec=True) as requests:
            requests.return_value.address = 0
            self.session(model)
        return [spec for (_, spec), _ in requests.call_args_list]

    def run(self, model, inputs):
        """The outputs for each list of inputs."""
        with self.installed(), guarded_memory():
            session = self.session(model)
            return [session.run(each) for each in inputs]


@contextmanager
def guarded_memory():
    """Fails if anything is written beside a tensor or a thread's scratch. A read past the slack hits a closed page."""
    guards, use = [], Leader.use

    def allocate(size, fill=0):
        room = size + HOST_SLACK + -size % HOST_ALIGNMENT
        closed = -(-(room + HOST_SLACK) // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = np.frombuffer(mmap.mmap(-1, closed + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE), np.uint8)
        assert _mprotect(pages.ctypes.data + closed, mmap.PAGESIZE, 0) == 0
        before, buffer, after = np.split(pages[:closed], [closed - room, closed - room + size])
        before[:], buffer[:], after[:] = POISON, fill, POISON
        guards.extend([before, after])
        return buffer

    def uninitialized(memory, size):
        buffer = allocate(size, POISON)
        return buffer, buffer.ctypes.data

    def exact_buffer(arena, memory, number, size):
        content, address = uninitialized(memory, size)
        return Buffer(content, address, size)

    def use_with_guards(leader, temporaries, shared, scratch):
        use(leader, temporaries, shared, scratch)
        guards.extend(temporaries[end - HOST_SLACK : end] for end in range(shared, temporaries.size + 1, scratch))

    with (
        patch.object(HostMemory, "allocate", lambda memory, size: allocate(size)),
        patch.object(HostMemory, "uninitialized", uninitialized),
        patch.object(Arena, "buffer", exact_buffer),
        patch.object(memory_planner, "is_fixed", lambda size: False),  # so that only aliases share a buffer
        patch.object(memory_planner, "_taking_turns", lambda blocks: [[block] for block in blocks]),
        patch.object(launch, "temporaries_of", lambda execution, size: allocate(size, POISON)),
        patch.object(Leader, "use", use_with_guards),
    ):
        yield
    assert all((guard == POISON).all() for guard in guards), "a kernel wrote outside its buffers"
