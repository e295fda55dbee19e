"""Each call's status and message, through ctypes."""

import ctypes
import os
import re
import shutil
import subprocess
from ctypes import POINTER, byref, c_char_p, c_float, c_int32, c_int64, c_size_t, c_uint32, c_void_p

import numpy as np
import pytest

from onert_py.backends.cpu.target import TARGETS
from onert_py.exec import HOST
from onert_py.tools.cli import main
from tests.backends.bulk.packages import compiled, program_of, refusing, trusted
from tests.c_library.building import SOURCES, onert_folder
from tests.c_library.models import float_network
from tests.support.graphs import chain, floats
from tests.support.onnx_text import parse
from tests.support.samples import DIGITS, ROOT, difference, echo

ERROR, NULL, OUT_OF_ORDER, NO_MEMORY, SHORT_OUTPUT, DEPRECATED, WRONG_TYPE = range(1, 8)
FLOAT32, INT32, QUANT8, BOOL, UINT8, INT64, QUANT8_SIGNED, QUANT16 = range(8)


class Quantization(ctypes.Structure):
    _fields_ = ("count", c_uint32), ("axis", c_int32), ("scales", POINTER(c_float)), ("zero_points", POINTER(c_int64))


class Refused(Exception):
    """Its arguments are the status and the message."""


class Session:
    """Its methods are the nnfw_ functions."""

    def __init__(self, library):
        self._library, self._handle, self._buffers = library, c_void_p(), []
        assert library.nnfw_create_session(byref(self._handle)) == 0

    def __getattr__(self, name):
        def call(*arguments):
            encoded = (os.fsencode(x) if isinstance(x, str | os.PathLike) else x for x in arguments)
            if status := getattr(self._library, f"nnfw_{name}")(self._handle, *encoded):
                raise Refused(status, self._library.nnfw_last_error(self._handle).decode())

        return call

    def number(self, name, *arguments):
        getattr(self, name)(*arguments, byref(result := c_uint32()))
        return result.value

    def info(self, side, index):
        getattr(self, f"{side}_tensorinfo")(index, info := (c_int32 * 8)())
        return info[0], info[2 : 2 + info[1]]

    def resize(self, index, *shape):
        self.set_input_tensorinfo(index, (c_int32 * 8)(0, len(shape), *shape))

    def buffer(self, side, index, array, dtype=FLOAT32):
        self._buffers.append(array)
        getattr(self, f"set_{side}")(index, dtype, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return array


def refusal(status, pattern):
    return pytest.raises(Refused, check=lambda x: x.args[0] == status and bool(re.search(pattern, x.args[1])))


@pytest.fixture(scope="module")
def library(build):
    library = ctypes.CDLL(build.linked("api.so", "-shared"))
    library.nnfw_last_error.restype = c_char_p
    return library


@pytest.fixture
def session(library):
    session = Session(library)
    yield session
    session.close_session()


@pytest.fixture
def adder(session, sample):
    """It is prepared to add ones to its state. The fixture is the array that gets the sum."""
    session.load_model_from_file(sample("state")[0])
    session.prepare()
    session.buffer("input", 0, floats(1, 1, 1))
    return session.buffer("output", 0, floats(0, 0, 0))


def test_calls_out_of_order(session, sample):
    package = sample("state")[0]
    for call in (session.prepare, session.run, session.run_async, lambda: session.number("input_size")):
        with refusal(OUT_OF_ORDER, "load a model first"):
            call()
    session.load_model_from_file(package / "model.program")
    with refusal(OUT_OF_ORDER, "loads one model"):
        session.load_model_from_file(package)
    for call in (session.run, session.reset_state, lambda: session.buffer("input", 0, floats(1))):
        with refusal(OUT_OF_ORDER, "call nnfw_prepare first"):
            call()
    session.prepare()
    for call in (session.prepare, lambda: session.set_threads(1), lambda: session.set_available_backends("cpu")):
        with refusal(OUT_OF_ORDER, "prepared already"):
            call()
    with refusal(ERROR, "call nnfw_run_async first"):
        getattr(session, "await")()


def _statuses(library, model):
    """Of right and wrong calls in each state. Those that crash onert are left out."""
    handle, number, info = c_void_p(), byref(c_uint32()), (c_int32 * 8)()
    buffers, size = {side: ctypes.create_string_buffer(4096) for side in ("input", "output")}, c_size_t(4096)
    calls = [("set_available_backends", b"cpu"), ("set_available_backends", None), ("set_op_backend", b"Add", b"cpu")]
    calls += [("query_info_u32", 0, number), ("query_info_u32", 1, number), ("query_info_u32", 0, None)]
    calls += [("load_model_from_file", None), ("load_model_from_file", os.fsencode(model) + b"-missing")]
    for side, buffer in buffers.items():
        calls += [(f"{side}_size", place) for place in (number, None)]
        calls += [(f"{side}_tensorinfo", *rest) for rest in ((0, info), (9, info), (0, None))]
        calls += [(f"set_{side}", at, FLOAT32, data, size) for at, data in ((0, None), (9, buffer), (0, buffer))]
    lookups = [(f"{side}_tensorindex", b"missing", number) for side in buffers]
    resizes = [("set_input_tensorinfo", 0, None), ("set_input_tensorinfo", 0, (c_int32 * 8)(FLOAT32, 7))]
    script = [*calls, *resizes, ("prepare",), ("run",), ("await",), ("load_model_from_file", os.fsencode(model))]
    script += [*calls, *resizes, *lookups, ("run",), ("run_async",), ("await",), ("prepare",)]
    script += [*calls, *resizes, *lookups, ("prepare",), ("await",), ("run",), *calls, ("run_async",)]
    script += [*calls, *lookups, ("prepare",), ("run",), ("run_async",), ("await",), ("await",), ("close_session",)]
    assert library.nnfw_create_session(byref(handle)) == 0
    return [(name, getattr(library, f"nnfw_{name}")(handle, *arguments)) for name, *arguments in script]


def test_calls_get_the_statuses_that_onert_gives(library, tmp_path):
    theirs, model = ctypes.CDLL(onert_folder() / "libonert.so"), float_network().model
    (tmp_path / "model.tflite").write_bytes(model)
    assert _statuses(library, compiled(model, tmp_path / "package")) == _statuses(theirs, tmp_path / "model.tflite")


def test_nothing_changes_during_an_asynchronous_run_and_closing_waits_for_it(session, adder):
    session.run_async()
    for call in (session.run, session.run_async, session.reset_state, lambda: session.resize(0, 3)):
        with refusal(OUT_OF_ORDER, "call nnfw_await first"):
            call()
    getattr(session, "await")()
    assert adder.tolist() == [1, 1, 1]
    session.run_async()


def test_null_arguments(library, session, adder):
    assert [library.nnfw_create_session(None), library.nnfw_run(None), library.nnfw_train(None)] == [NULL] * 3
    assert library.nnfw_close_session(None) == 0
    for name, *arguments in ("input_size", None), ("output_tensorinfo", 0, None), ("set_signature_run", None):
        with refusal(NULL, f"nnfw_{name}: .* is null"):
            getattr(session, name)(*arguments)
    with refusal(ERROR, "is null, but its length"):
        session.set_input(0, FLOAT32, None, c_size_t(4))


def test_what_is_not_supported_is_an_error(session, sample):
    session.load_model_from_file(sample("state")[0])
    session.set_available_backends("acl_cl;cpu")
    session.set_input_layout(0, 1)
    for status, pattern, name, *arguments in (
        (ERROR, "add cpu", "set_available_backends", "acl_cl;cpus"),
        (ERROR, "own layout", "set_output_layout", 0, 2),
        (ERROR, "not supported", "train_prepare"),
        (ERROR, "not supported", "set_workspace", "."),
        (DEPRECATED, "withdrawn", "set_op_backend", "Add", "cpu"),
        (ERROR, "known id", "query_info_u32", 1, byref(c_uint32())),
    ):
        with refusal(status, pattern):
            getattr(session, name)(*arguments)
    assert session.number("query_info_u32", 0) == 0x01001E00


def test_a_bad_buffer_is_refused_before_the_state_changes(session, adder):
    with refusal(ERROR, "the index is 1, but there are only 1"):
        session.buffer("input", 1, floats(1, 1, 1))
    with refusal(WRONG_TYPE, "holds float32"):
        session.buffer("input", 0, floats(1, 1, 1), INT32)
    for side, status in ("input", ERROR), ("output", SHORT_OUTPUT):
        session.buffer(side, 0, floats(1, 1))
        with refusal(status, f"{side} .* needs 12 bytes, but has 8"):
            session.run()
        total = session.buffer(side, 0, floats(1, 1, 1, 7))
    session.run()
    assert total.tolist() == [1, 1, 1, 7]


def test_outputs_may_have_the_buffers_of_inputs(session, tmp_path):
    model = parse("m (float[2] a, float[2] b) => (float[2] x, float[2] y) { x = Identity(b) y = Identity(a) }")
    session.load_model_from_file(compiled(model.SerializeToString(), tmp_path / "package"))
    session.prepare()
    pair = [floats(1, 2), floats(3, 4)]
    for index, array in enumerate(pair):
        session.buffer("output", index, session.buffer("input", index, array))
    session.run()
    assert [array.tolist() for array in pair] == [[3, 4], [1, 2]]


def test_signatures_share_a_state_that_can_be_reset(session, adder):
    session.run()
    session.run()
    with refusal(ERROR, "no signature 'write'"):
        session.set_signature_run("write")
    session.set_signature_run("read")
    assert session.number("input_tensorindex", "factor") == 0
    session.buffer("input", 0, floats(10))
    with refusal(ERROR, "output .* has 0"):
        session.run()
    scaled = session.buffer("output", 0, floats(0, 0, 0))
    session.run()
    assert (adder.tolist(), scaled.tolist()) == ([2] * 3, [20] * 3)
    session.reset_state()
    session.run()
    assert scaled.tolist() == [0] * 3


def test_a_signature_can_be_chosen_before_preparing(session, sample):
    session.load_model_from_file(sample("state")[0])
    session.configure_signature("read")
    assert session.info("input", 0) == (FLOAT32, [1])


def test_shapes_follow_at_prepare_and_at_a_run(session, tmp_path):
    session.load_model_from_file(compiled(difference(dynamic=(0,)), tmp_path / "package", limits={0: (8, 3)}))
    assert session.info("input", 0) == session.info("output", 0) == (FLOAT32, [-1, 3])
    for shape in (2, 4), (2,), (-1, 3):
        with refusal(ERROR, r"has the shape \[-1, 3\], and cannot take"):
            session.resize(0, *shape)
    for rows, problem in (9, r"no plan for tensors of the shapes \[9, 3\], \[9, 3\]"), (2, None):
        session.resize(0, rows, 3)
        session.resize(1, rows, 3)
        if problem:
            with refusal(ERROR, problem):
                session.prepare()
    session.prepare()
    for index in range(2):
        session.resize(index, 5, 3)
        session.buffer("input", index, np.ones((5, 3), np.float32))
    assert session.info("output", 0) == (FLOAT32, [2, 3])
    session.buffer("output", 0, np.ones((2, 3), np.float32))
    with refusal(SHORT_OUTPUT, "needs 60 bytes"):
        session.run()
    assert session.info("output", 0) == (FLOAT32, [5, 3])


def test_an_output_whose_size_only_the_run_tells(session, sample):
    session.load_model_from_file(sample("growing_while")[0])
    session.prepare()
    session.buffer("input", 0, np.array(3, np.int32), INT32)
    session.buffer("input", 1, floats(1, 2))
    session.buffer("output", 0, floats(0, 0))
    with refusal(ERROR, "set it with nnfw_set_input_tensorinfo"):
        session.run()
    session.resize(1, 2)
    with refusal(SHORT_OUTPUT, "needs 64 bytes"):
        session.run()
    assert session.info("output", 0) == (FLOAT32, [16])


def test_a_bad_index_fails_the_run_and_the_next_one_works(session, sample):
    session.load_model_from_file(sample("guarded_gather")[0])
    session.prepare()
    index, row = session.buffer("input", 0, np.array([2], np.int32), INT32), session.buffer("output", 0, floats(0))
    session.run_async()
    for call in (getattr(session, "await"), session.run):
        with refusal(ERROR, r"Gather \(operator 0\).* out of range"):
            call()
    index[0] = 1
    session.run()
    assert row.tolist() == [2]


@pytest.mark.parametrize(
    ("dtype", "scale", "code"),
    [(np.uint8, None, UINT8), (np.uint8, 0.1, QUANT8), (np.int8, 3.3e-7, QUANT8_SIGNED), (np.int16, 1e17, QUANT16)],
)
def test_names_types_and_quantization(dtype, scale, code, session, tmp_path):
    name, fields = 'a "é"\\\n€😀', {"scale": scale, "zero_point": 3 * (dtype != np.int16)} if scale else {}
    session.load_model_from_file(compiled(echo((2, 3), dtype, name, **fields), tmp_path / "package"))
    assert session.number("input_tensorindex", name) == 0
    with refusal(ERROR, "is named 'x'"):
        session.number("output_tensorindex", "x")
    assert session.info("output", 0) == (code, [6])
    session.input_quantization(0, byref(found := Quantization()))
    expected = ([np.float32(scale)], [fields["zero_point"]]) if scale else ([], [])
    assert (found.scales[: found.count], found.zero_points[: found.count]) == expected


@pytest.mark.parametrize(("setting", "asked", "used"), [("1", 0, 1), ("2", 0, 2), ("2", 1, 1), ("1", 7, 2)])
def test_the_number_of_threads(setting, asked, used, session, sample, monkeypatch):
    monkeypatch.setenv("NUM_THREADS", setting)
    session.load_model_from_file(sample("digits")[0])
    session.set_threads(asked)
    before = set(os.listdir("/proc/self/task"))
    session.prepare()
    assert session.number("get_threads") == used == 1 + len(set(os.listdir("/proc/self/task")) - before)


@pytest.mark.parametrize("offset", [0, 3])
def test_loading_from_memory(offset, session, sample):
    content = np.fromfile(sample("state_in_a_loop")[0] / "model.program", np.uint8)
    place = HOST.allocate(offset + content.size)[offset:]
    place[:] = content
    session.load_model_from_memory(c_void_p(place.ctypes.data), c_size_t(place.size))
    session.prepare()
    session.buffer("input", 0, floats(1, 2))
    outputs = [session.buffer("output", index, floats(0, 0)) for index in range(2)]
    session.run()
    assert [output.tolist() for output in outputs] == [[10, 20], [13, 26]]


def test_weights_are_mapped_until_the_session_closes(library, sample, tmp_path):
    def is_mapped():
        with open("/proc/self/maps") as maps:
            return str(tmp_path) in maps.read()

    session, descriptors = Session(library), set(os.listdir("/proc/self/fd"))
    session.load_model_from_file(shutil.copytree(sample("digits")[0], tmp_path / "package"))
    assert is_mapped() and set(os.listdir("/proc/self/fd")) <= descriptors
    session.close_session()
    assert not is_mapped()


def test_packages_that_cannot_run_are_refused_and_the_session_stays_usable(session, sample, tmp_path):
    good, old = sample("digits")[0], ROOT / "tests/backends/bulk/version_1.zip"
    program, content = program_of(good), (good / "model.program").read_bytes()

    def described(**fields):
        return program._replace(description=program.description | fields).file()

    def flipped(at):
        return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]

    shutil.unpack_archive(old, tmp_path / "old")
    os.mkfifo(tmp_path / "pipe")
    with refusing([1]):
        compiled(chain("NEG", "EXP"), tmp_path / "partly")
    for pattern, cases in {
        "cannot read .*No such file": [tmp_path / "missing"],
        "not a compiled package; make one": [DIGITS, DIGITS / "digits.tflite", tmp_path / "pipe", b""],
        "is a zip.*unzip it": [old],
        "version 1 .*compile the model again": [tmp_path / "old"],
        "version 3 .*onert-py c-library": [flipped(8)],
        "needs Python": [tmp_path / "partly"],
        "compiled for riscv, but .*--target": [described(architecture="riscv")],
        "needs amx, which this CPU lacks": [described(features=["amx"])],
        "is damaged": [
            *(content[:size] for size in (9, 64, 4096, len(content) - 4096, len(content) - 1)),
            *map(flipped, (25, 33, 41, 48, 56, 100, len(content) // 2, len(content) - 1)),
        ],
    }.items():
        for case in cases:
            if isinstance(case, bytes | bytearray):
                (tmp_path / "file").write_bytes(case)
            with refusal(ERROR, pattern):
                session.load_model_from_file(tmp_path / "file" if isinstance(case, bytes | bytearray) else case)
    (tmp_path / "file").write_bytes(described(added_later={"graphs": ['"]}']}))
    session.load_model_from_file(tmp_path / "file")
    session.prepare()


def test_a_graph_that_calls_itself_is_refused(session, sample, tmp_path):
    program = program_of(sample("swapping_while")[0])
    for graphs in program.description["graphs"].values():
        next(step for step in graphs["0"]["steps"] if step["kind"] == "while")["graphs"][1] = 0
    (tmp_path / "file").write_bytes(program.file())
    session.load_model_from_file(tmp_path / "file")
    with refusal(ERROR, "nested too deeply"):
        session.prepare()


def test_every_feature_of_a_target_is_known():
    known = set(re.findall(r'\{"([\w.]+)", ', (SOURCES / "host.c").read_text()))
    assert {feature for target in TARGETS.values() for feature in target.features} <= known


def test_the_command_writes_an_example_that_works(build, sample, tmp_path, capsys):
    assert main(["c-library", "-o", str(tmp_path / "onert")]) == 0
    assert main(["c-library", "-o", str(tmp_path / "onert")]) == 2
    assert "exists" in capsys.readouterr().err
    package, runs = sample("digits")
    runs[0][0].tofile(tmp_path / "input")
    example = build.linked("example", tmp_path / "onert/example/run_package.c")
    printed = subprocess.check_output([example, package, tmp_path / "input"], text=True)
    (scores,) = trusted(package).run(runs[0])
    assert printed.endswith(f" at {scores.argmax()}\n")
