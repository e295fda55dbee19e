"""The instruction sets that kernels are generated for."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Target:
    name: str
    triple: str
    features: frozenset[str]
    """LLVM's names. Code is compiled for a generic core with just these, so it uses nothing else."""
    lanes: int
    """32-bit values in a vector register."""
    registers: int
    tile_vectors: int
    """How many registers wide a full matrix-product tile is."""
    is_out_of_order: bool = False
    """No in-order Arm core is expected to run the code. That changes its speed alone."""
    reads_in_one_stream: bool = False
    """The core gets most from memory by reading straight on, as AMD's do. Intel's get more from several streams."""

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0]

    @property
    def is_arm(self) -> bool:
        return not self.triple.startswith("x86")

    @property
    def is_armv7(self) -> bool:
        return self.architecture == "armv7"

    @property
    def may_need_library(self) -> bool:
        """It lacks instructions, for which LLVM would call the C library."""
        return not (self.architecture == "aarch64" or self.has("avx2"))

    @property
    def divides_slowly(self) -> bool:
        """A division takes many times as long as a fused multiply-add, which the target has."""
        return self.architecture == "aarch64" or self.has("avx512f")

    @property
    def converts_halves(self) -> bool:
        """One instruction widens float16."""
        return self.architecture == "aarch64" or self.has("f16c")

    @property
    def vector_bytes(self) -> int:
        return 4 * self.lanes

    def has(self, feature: str) -> bool:
        return feature in self.features

    def __repr__(self) -> str:
        tuning = ["out-of-order"] * self.is_out_of_order + ["one-stream"] * self.reads_in_one_stream
        return " ".join([self.triple, *sorted(self.features), *tuning])


def _x86(name: str, features: str, lanes: int) -> Target:
    return Target(name, "x86_64-unknown-linux-gnu", frozenset(features.split()), lanes, 32 if lanes == 16 else 16, 2)


def _arm(name: str, features: str) -> Target:
    return Target(name, "aarch64-unknown-linux-gnu", frozenset(features.split()), 4, 32, 4)


_SSE = "ssse3 sse4.1 sse4.2"
_AVX2 = f"{_SSE} avx avx2 fma f16c"
_AVX512 = f"{_AVX2} avx512f avx512bw avx512dq avx512vl"

TARGETS = {
    target.name: target
    for target in (  # each family from the weakest to the strongest
        _x86("sse4", _SSE, 4),
        _x86("avx2", _AVX2, 8),
        _x86("avx2-vnni", f"{_AVX2} avxvnni", 8),
        _x86("avx512", _AVX512, 16),
        _x86("avx512-vnni", f"{_AVX512} avx512vnni", 16),
        _x86("avx512-vbmi", f"{_AVX512} avx512vnni avx512vbmi", 16),
        _arm("neon", "neon"),
        _arm("neon-dot", "neon dotprod fullfp16"),
        _arm("neon-i8mm", "neon dotprod fullfp16 i8mm"),
        Target("armv7", "armv7-unknown-linux-gnueabihf", frozenset({"neon"}), lanes=4, registers=16, tile_vectors=2),
    )
}

_OUT_OF_ORDER = "cortex-a75", "cortex-a76", "cortex-a77", "cortex-a78", "neoverse-n1"

PROCESSORS = {
    name: (replace(TARGETS[target], is_out_of_order=name in _OUT_OF_ORDER), cache_kib << 10)
    for names, target, cache_kib in (  # a core's share of the level-2 cache, on common parts
        ("x86-64-v2", "sse4", 256),
        ("x86-64-v3", "avx2", 512),
        ("x86-64-v4", "avx512", 1024),
        ("cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73", "neon", 256),
        ("cortex-a55 cortex-a75", "neon-dot", 256),
        ("cortex-a76 cortex-a77 cortex-a78 neoverse-n1", "neon-dot", 512),
        ("cortex-a510 cortex-a710 cortex-a715 cortex-a720", "neon-i8mm", 256),
        ("armv7 cortex-a7 cortex-a8 cortex-a9 cortex-a15 cortex-a17", "armv7", 128),
    )
    for name in names.split()
}
"""What a model can be compiled for ahead of time."""
