"""Damaged descriptions with sound checksums, for fuzz_target.c. A case's number says all about it."""

import json
import random
import select
import struct
import subprocess
import zlib
from collections import Counter

from onert_py.backends.cpu.host import architecture
from onert_py.ir.program import CODE, PAGE, VERSION, checksum
from onert_py.support.integers import round_up
from tests.backends.bulk.packages import program_of
from tests.c_library.building import HERE

_VERDICTS = {b"l": "refused at load", b"p": "refused at prepare", b"r": "refused at run", b"f": "ran"}
_RETURNS = {"x86_64": b"\xc3" * 4, "aarch64": bytes.fromhex("c0035fd6")}
_EDGES = [sign * (1 << bits) + step for bits in (4, 8, 16, 31, 32, 62, 63, 64) for sign in (1, -1) for step in (-1, 0)]
_ODDITIES = [None, True, False, 0, 1.5, 1e300, "", "\ud83d", "é\n😀", [], {}, [[]], [0] * 17, "float64", "complex128"]
_FRAGMENTS = [*(bytes([x]) for x in b'"\\[]{},:-.e0\0\xff '), b"\\u", b"\\ud83d\\u", b"[" * 5000, b"9" * 400]
_ENVIRONMENT = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=16"}
_PATIENCE_SECONDS = 20


def _places(value):
    """Each container, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _move_code_to_the_start(description):
    """So that one page of it serves, which is quicker to check."""
    description["routines"] = dict.fromkeys(description["routines"], 0)
    for launch in [container for container, key in _places(description) if key == "table"]:
        for places in launch["table"], launch["regions"]:
            places[1::2] = [0 if area == CODE else offset for area, offset in zip(places[::2], places[1::2])]


class Seed:
    def __init__(self, package):
        program = program_of(package)
        self._description, self._weights = program.description, program.weights.tobytes()
        self._code = _RETURNS[architecture()] * (PAGE // 4)
        _move_code_to_the_start(self._description)
        self._weights_sum = checksum(program.weights)
        by_key = {}  # so that a key which is rare is changed as often as the numbers in a long list
        for container, key in _places(self._description):
            by_key.setdefault(key if isinstance(key, str) else None, []).append((container, key))
            if isinstance(key, str) and key in ("arithmetic", "regions", "shape", "inputs", "outputs", "graphs"):
                by_key.setdefault((key,), []).extend(_places(container[key]))
        self._groups = [places for places in by_key.values() if places]

    def damaged(self, rng):
        undo = []
        for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 3])):
            places = rng.choice(self._groups)
            container, key = rng.choice(places)
            undo.append((container, key, container[key]))
            container[key] = _changed(container[key], places, rng)
        text = bytearray(json.dumps(self._description, separators=(",", ":")).encode())
        for container, key, value in reversed(undo):
            container[key] = value
        for _ in range(0 if undo else rng.randint(1, 3)):
            start = rng.randrange(len(text) + 1)
            text[start : start + rng.choice([0, 1, 1, 9, len(text)])] = rng.choice([b"", *_FRAGMENTS])
        return self._file(text)

    def _file(self, text):
        code_at = round_up(64 + len(text), PAGE)
        front = text.ljust(code_at - 64, b"\0") + self._code
        offsets = code_at, 64 + len(front), 64 + len(front) + len(self._weights)
        header = struct.pack("<8s7Q", b"ONERTPRG", VERSION, len(text), *offsets, zlib.crc32(front), self._weights_sum)
        return header + front + self._weights


def _changed(value, places, rng):
    choice = rng.random()
    if choice < 0.15:
        return rng.choice(_ODDITIES)
    if type(value) is int:
        return rng.choice(_EDGES) if choice < 0.45 else rng.choice([value + 1, value - 1, 2 * value, rng.randrange(9)])
    if isinstance(value, list | dict) and value and choice < 0.7:
        items = list(value.items() if isinstance(value, dict) else value)
        at = rng.randrange(len(items))
        items[at : at + 1] = rng.choice([[], [items[at]] * 2, [rng.choice(items)]])
        return type(value)(items)
    container, key = rng.choice(places)
    return not value if isinstance(value, bool) else json.loads(json.dumps(container[key]))


def campaign(build, packages, numbers):
    """How many cases came to each verdict. That of a crash or a hang starts with FAULT, and has the case's number."""
    target = build.linked("fuzz_target", HERE / "fuzz_target.c", "-Wl,--wrap=onert_reserve")
    seeds, totals, left = list(map(Seed, packages)), Counter(), iter(numbers)
    while True:
        with subprocess.Popen([target], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_ENVIRONMENT) as process:
            for number in left:
                file = seeds[number % len(seeds)].damaged(random.Random(number))
                process.stdin.write(struct.pack("<2I", number, len(file)) + file)
                process.stdin.flush()
                has_answered = select.select([process.stdout], [], [], _PATIENCE_SECONDS)[0]
                verdict = _VERDICTS.get(process.stdout.read(1)) if has_answered else None
                totals[verdict or f"FAULT: case {number} {'crashes' if has_answered else 'hangs'}"] += 1
                if not verdict:
                    process.kill()
                    break
            else:
                process.stdin.close()
                return totals + Counter(["FAULT: memory leaked"] if process.wait() else [])
