"""Estimates the cycles that one run of a model takes on a 64-bit Arm core, and says which kernels take them.

The model is compiled for the core and run by the C library under qemu, whose log tells how often each block of
generated code ran. llvm-mca prices each block as if it were a loop whose loads all hit the first-level cache. So the
result is the work in the core, and no timing. Other flags go to `onert-py compile`, as --fp16 and --shape_prepare do.

    apt install qemu-user-static gcc-aarch64-linux-gnu llvm-22
    python -m scripts.arm_estimates cortex-a76 model.tflite
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import io
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import platformdirs

from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.tools import cli

CORES = {
    "cortex-a53": "cortex-a53",
    "cortex-a55": "cortex-a55",
    "cortex-a72": "cortex-a72",
    "cortex-a76": "neoverse-n1",
}
"""With LLVM's nearest model. Its own for the A76 is the A57's."""
_C_LIBRARY = Path(cli.__file__).parent / "c_library"
_MAPPED_MEMORY = "0x10000000..0xffffffffffff"
"""Generated code lies here, far above the statically linked program."""
_ROUNDS = 20
_PRICED_SHARE = 0.995
"""Of the instructions that ran. The others are taken to cost the average."""
_CALL = re.compile(r"(blr?|ret)\b")


class Block(NamedTuple):
    """Instructions that run from the first to the last."""

    address: int
    code: bytes
    runs: int


class Cost(NamedTuple):
    cycles: float
    runs: int
    kernel: KernelSpec
    instructions: list[str]


def estimate(core: str, model: Path, compile_flags: Sequence[str] = ()) -> list[Cost]:
    """For each block that matters, the dearest first."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "package")
        kernels = _compile(core, model, compile_flags, package)
        blocks = _traced(core, package, Path(folder, "log"))
        program = next(package.glob("*.program")).read_bytes()
    hot, share = _hottest(blocks)
    listings = _disassembled(hot)
    costs = zip(hot, _cycles(core, listings), _owners(hot, kernels, program), listings, strict=True)
    found = [Cost(cycles * block.runs / share, block.runs, kernel, lines) for block, cycles, kernel, lines in costs]
    return sorted(found, key=lambda cost: -cost.cycles)


def _compile(core: str, model: Path, flags: Sequence[str], package: Path) -> dict[KernelSpec, bytes]:
    """Returns the code of each kernel."""
    kernels: dict[KernelSpec, bytes] = {}
    image = CodeLibrary.image
    with (
        patch.object(CodeLibrary, "image", lambda library, spec: kernels.setdefault(spec, image(library, spec))),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        status = cli.main(["compile", str(model), "--target", core, "--threads", "1", "-o", str(package), *flags])
    if status:
        raise SystemExit(status)
    return kernels


def _traced(core: str, package: Path, log: Path) -> list[Block]:
    """The log lists a block's instructions once, and then has one and the same line for each time that it runs."""
    emulated = "cortex-a76" if core == "cortex-a55" else core
    logging = "-d", "in_asm,exec,nochain", "-dfilter", _MAPPED_MEMORY, "-D", log
    _output("qemu-aarch64-static", "-cpu", emulated, *logging, _runner(), package)
    with log.open() as text:
        lines = Counter(text)
    words: dict[int, bytes] = {}
    runs: Counter[int] = Counter()
    for line, count in lines.items():
        if listed := re.match(r"0x(\w+):  (\w{8}) ", line):
            words[int(listed[1], 16)] = bytes.fromhex(listed[2])[::-1]
        elif line.startswith("Trace"):
            runs[int(line.split("/")[1], 16)] += count
    return [Block(address, _up_to_a_branch(words, address), count) for address, count in runs.items()]


def _up_to_a_branch(words: dict[int, bytes], address: int) -> bytes:
    """qemu also ends a block at the end of a page, and after 512 instructions."""
    code = b""
    for at in range(address, min(address + 4 * 512, (address | 4095) + 1), 4):
        code += words.get(at, b"")
        top = code[-1]
        if at not in words or top & 0x7C in (0x14, 0x34) or top in (0x54, 0xD6):  # B, CBZ or TBZ; B.cond; BR or RET
            break
    return code


def _runner() -> Path:
    """The C library's example, built for Arm once for each version of its sources."""
    sources = sorted(_C_LIBRARY.rglob("*.[ch]"))
    version = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    runner = platformdirs.user_cache_path("onert_py-estimates", ensure_exists=True) / f"run_package-{version}"
    if not runner.exists():
        units, partial = [*_C_LIBRARY.glob("*.c"), _C_LIBRARY / "example/run_package.c"], runner.with_suffix(".part")
        _output("aarch64-linux-gnu-gcc", "-O1", "-static", f"-I{_C_LIBRARY}", *units, "-lpthread", "-o", partial)
        partial.rename(runner)
    return runner


def _hottest(blocks: list[Block]) -> tuple[list[Block], float]:
    """And their share of the instructions."""
    ranked = sorted(blocks, key=lambda block: -block.runs * len(block.code))
    total, share, count = sum(block.runs * len(block.code) for block in blocks), 0.0, 0
    while share < _PRICED_SHARE:
        share += ranked[count].runs * len(ranked[count].code) / total
        count += 1
    return ranked[:count], share


def _disassembled(blocks: list[Block]) -> list[list[str]]:
    numbers = " ".join(hex(byte) for block in blocks for byte in block.code)
    text = _output("llvm-mc-22", "--disassemble", "-triple=aarch64", "-mattr=+all", stdin=numbers)
    lines = iter(re.findall(r"^\t(\w[^/\n]*)", text, re.MULTILINE))
    return [[next(lines).strip() for _ in block.code[::4]] for block in blocks]


def _cycles(core: str, listings: list[list[str]]) -> list[float]:
    """For one run of each. llvm-mca would take a call to last a hundred cycles."""
    bodies = ("\n".join(line for line in lines if not _CALL.match(line)) or "nop" for lines in listings)
    source = "".join(f"# LLVM-MCA-BEGIN\n{body}\n# LLVM-MCA-END\n" for body in bodies)
    flags = f"-mcpu={CORES[core]}", f"-iterations={_ROUNDS}", "-all-views=0", "-summary-view"
    report = _output("llvm-mca-22", "-mtriple=aarch64", "-skip-unsupported-instructions=any", *flags, stdin=source)
    return [int(cycles) / _ROUNDS for cycles in re.findall(r"Total Cycles:\s+(\d+)", report)]


def _owners(blocks: list[Block], kernels: dict[KernelSpec, bytes], program: bytes) -> list[KernelSpec]:
    """A block that occurs only once in the Program's file tells where that was mapped."""
    landmark = next(block for block in blocks if program.count(block.code) == 1)
    base = landmark.address - program.find(landmark.code)
    starts = {base + program.find(code): spec for spec, code in kernels.items() if code in program}
    return [starts[max(start for start in starts if start <= block.address)] for block in blocks]


def _output(*command: object, stdin: str = "") -> str:
    try:
        result = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    except FileNotFoundError:
        raise SystemExit(f"{command[0]} is missing; see --help for what to install") from None
    if result.returncode:
        raise SystemExit(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def show(costs: list[Cost], top: int, listing: bool = False) -> None:
    total = sum(cost.cycles for cost in costs)
    print(f"{total / 1e6:.2f} million cycles, estimated")
    by_kind: defaultdict[str, float] = defaultdict(float)
    for cost in costs:
        by_kind[type(cost.kernel).__name__] += cost.cycles
    for kind in sorted(by_kind, key=lambda kind: -by_kind[kind]):
        print(f"{by_kind[kind] / total:7.1%}  {kind}")
    for cycles, runs, kernel, instructions in costs[:top]:
        mix = Counter(line.split()[0] for line in instructions).most_common(8)
        print(f"{cycles / total:7.1%}  a block of {type(kernel).__name__}, {runs} times {cycles / runs:.0f} cycles:")
        print(*(instructions if listing else [", ".join(f"{count} {name}" for name, count in mix)]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("core", choices=CORES)
    parser.add_argument("model", type=Path)
    parser.add_argument("--top", type=int, default=0, metavar="N", help="also show the N dearest blocks")
    parser.add_argument("--listing", action="store_true", help="with all their instructions")
    args, compile_flags = parser.parse_known_args()
    show(estimate(args.core, args.model, compile_flags), args.top, args.listing)


if __name__ == "__main__":
    main()
