"""The backend that generates native kernels for this CPU."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec
from weakref import WeakKeyDictionary

from onert_py.backends.cpu import host
from onert_py.backends.cpu.fusion import (
    ChannelwiseFusion,
    DepthFirstFusion,
    ElementwiseFusion,
    EpilogueFusion,
    FrameFusion,
)
from onert_py.backends.cpu.half_precision import HalfPrecision
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.registry import KERNELS
from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.view_fusion import AttentionFusion, ViewFusion
from onert_py.errors import BackendError
from onert_py.ir import Node
from onert_py.options import Options
from onert_py.plugin import Backend, GraphTransformer, Kernel


class CpuBackend(Backend):
    name = "cpu"
    is_reentrant = binds_cheaply = True
    kernels = KERNELS

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if find_spec("llvmlite") is None:
            raise BackendError("it needs llvmlite, which is not installed")
        if options.target == "host":
            Code(bytes(1))  # if the system forbids that, the next backend should get the whole model
        target, cache_bytes = host.processor(options.target)
        threads = options.threads or host.default_threads()
        self.machine = Machine(target, threads, cache_bytes, options)
        self._found: WeakKeyDictionary[Node, Kernel | str] = WeakKeyDictionary()

    def find_kernel(self, node: Node) -> Kernel | str:
        if node not in self._found:  # judging a node can take a pass over its weights
            self._found[node] = super().find_kernel(node)
        return self._found[node]

    def transformers(self) -> Sequence[GraphTransformer]:
        chains = ChannelwiseFusion(self.machine), DepthFirstFusion(self.machine)
        target = self.machine.target
        halves = [HalfPrecision(target)] if self.options.fp16 and target.has("fullfp16") else []
        return AttentionFusion(), ViewFusion(), *halves, ElementwiseFusion(), EpilogueFusion(), FrameFusion(), *chains
