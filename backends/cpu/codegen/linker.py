"""From a one-function ELF object to bytes that run at any page-aligned address.

LLVM's own JIT would do this, but loading LLVM costs 70 MB and a tenth of a second on every start.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from onert_py.errors import BackendError

_ALLOCATED, _RELOCATIONS = 2, 4
_ARMV7_RELOCATIONS, _ARMV7_UNWINDING = 9, 0x70000001
_X86_PC32 = 2
_ARM_PAGE = 275
_ADR, _ADR_REACH, _DESTINATION_REGISTER = 0x10000000, 1 << 20, 0x1F
_ARM_PAGE_OFFSET_SHIFTS = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}  # an add, then loads of 1 to 16 bytes


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Layout(NamedTuple):
    """The struct formats that differ between 32-bit and 64-bit ELF."""

    header: str
    """Where the table of sections starts, and their number."""
    section: str


_ELF32, _ELF64 = _Layout("<32xI12xH", "<10I"), _Layout("<40xQ12xH", "<IIQQQQIIQQ")


class NeedsLibrary(Exception):
    """The target has no instruction for something, so LLVM calls a library, which kernels cannot reach."""


def link(elf: bytes) -> bytes:
    """The code, then its constants."""
    layout = _ELF32 if elf[4] == 1 else _ELF64
    table, count = struct.unpack_from(layout.header, elf)
    entries = elf[table : table + count * struct.calcsize(layout.section)]
    sections = list(map(_Section._make, struct.iter_unpack(layout.section, entries)))

    def content(section: _Section) -> bytes:
        return elf[section.offset : section.offset + section.size]

    image, starts = bytearray(), {}
    for index, section in enumerate(sections):
        if section.flags & _ALLOCATED and section.type != _ARMV7_UNWINDING:
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[index] = len(image)
            image += content(section)
    for section in sections:
        if section.type == _ARMV7_RELOCATIONS and section.info in starts:
            raise NeedsLibrary  # such code keeps its constants among its instructions, so only calls need relocating
        if section.type == _RELOCATIONS:
            symbols = list(struct.iter_unpack("<6xHQ8x", content(sections[section.link])))
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", content(section)):
                home, value = symbols[symbol]
                if home not in starts:
                    raise NeedsLibrary
                _relocate(image, kind, starts[section.info] + offset, starts[home] + value + addend)
    return bytes(image)


def _relocate(image: bytearray, kind: int, place: int, address: int) -> None:
    (word,) = struct.unpack_from("<I", image, place)
    if kind == _X86_PC32:
        word = address - place
    elif kind == _ARM_PAGE:
        word = _adr(word & _DESTINATION_REGISTER, (address & ~0xFFF) - place)
    else:
        word |= (address & 0xFFF) >> _ARM_PAGE_OFFSET_SHIFTS[kind] << 10
    struct.pack_into("<I", image, place, word & 0xFFFFFFFF)


def _adr(register: int, distance: int) -> int:
    """In place of an ADRP. Near a page's end, that can misdirect a later access on a Cortex-A53 (erratum 843419)."""
    if not -_ADR_REACH <= distance < _ADR_REACH:
        raise BackendError("a kernel has more than 1 MiB of code; split the operation, or pin it to reference")
    return _ADR | (distance & 3) << 29 | (distance >> 2 & 0x7FFFF) << 5 | register
