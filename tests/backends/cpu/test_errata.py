"""Code that may run on a Cortex-A53 has neither of the sequences that early ones get wrong. No Arm core is needed."""

import struct
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest

from onert_py.backends.cpu.codegen import llvm
from onert_py.backends.cpu.runtime.code import CodeLibrary, source_of
from onert_py.backends.cpu.target import PROCESSORS
from onert_py.exec import Execution
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.networks import Network
from tests.support.samples import DIGITS

A53, _ = PROCESSORS["cortex-a53"]
ZERO_REGISTER = 31


def instructions(image):
    """Up to the last RET, which leaves out the constants."""
    words = np.frombuffer(image[: len(image) // 4 * 4], "<u4").tolist()
    return words[: len(words) - words[::-1].index(0xD65F03C0)]


def is_adrp(word):
    return word & 0x9F000000 == 0x90000000


def is_adr(word):
    return word & 0x9F000000 == 0x10000000


def is_memory_access(word):
    return word & 0x0A000000 == 0x08000000


def is_wide_multiply_add(word):
    """MADD, MSUB and their long forms, to a 64-bit register, with an addend."""
    return word >> 24 == 0x9B and word >> 21 & 7 in (0, 1, 5) and word >> 10 & 31 != ZERO_REGISTER


def sequences_of_835769(image):
    return sum(is_memory_access(a) and is_wide_multiply_add(b) for a, b in pairwise(instructions(image)))


@pytest.fixture(scope="module")
def images():
    network, setup = Network(np.int8), Setup(A53.name, threads=2)
    models = [DIGITS / "digits.tflite", network.build(network.filter(network.image(1, 9, 9, 8), 16))]
    with (
        setup.installed(),
        patch.object(Execution, "initialize"),
        patch.object(CodeLibrary, "__getitem__", autospec=True) as requests,
    ):
        requests.return_value.address = 0
        for model in models:
            setup.session(model)
    return [llvm.machine_code(source_of(spec, A53), A53) for spec in {call.args[1] for call in requests.call_args_list}]


def test_no_kernel_has_an_adrp_which_843419_needs(images):
    words = [word for image in images for word in instructions(image)]
    assert any(map(is_adr, words))
    assert not any(map(is_adrp, words))


def test_no_multiply_add_follows_a_memory_access(images):
    assert any(is_wide_multiply_add(word) for image in images for word in instructions(image))
    assert sum(map(sequences_of_835769, images)) == 0


def test_the_scan_finds_835769_in_code_for_other_cores():
    source = """define i64 @f(ptr %p, i64 %a, i64 %b) nounwind {
        %x = load i64, ptr %p
        %product = mul i64 %x, %a
        %sum = add i64 %product, %b
        ret i64 %sum
    }"""
    assert sequences_of_835769(llvm.machine_code(source, PROCESSORS["cortex-a76"][0])) == 1
    assert sequences_of_835769(llvm.machine_code(source, A53)) == 0


@pytest.mark.parametrize("padding", [0, 0xFF8, 0x1FFC])
def test_a_constant_is_found_however_many_pages_lie_before_it(padding):
    nops = "call void @llvm.aarch64.hint(i32 0)\n" * (padding // 4)
    source = f"""@k = internal constant i64 1234567
    define i64 @f() nounwind {{
        {nops}
        %x = load volatile i64, ptr @k
        ret i64 %x
    }}"""
    image = llvm.machine_code(source, A53)
    words = instructions(image)
    (place,) = (4 * at for at, word in enumerate(words) if is_adr(word))
    adr, load = words[place // 4], words[-2]
    distance = (adr >> 5 & 0x7FFFF) << 2 | adr >> 29 & 3
    page = place + distance - (distance >> 20 << 21)
    assert struct.unpack_from("<q", image, page + 8 * (load >> 10 & 0xFFF)) == (1234567,)
