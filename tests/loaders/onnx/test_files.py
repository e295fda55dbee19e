"""ONNX files as users have them, sound and not."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onert_py
from onert_py import onnx_backend
from onert_py.errors import ModelError, OnertError, OptionError, UnsupportedError
from onert_py.loaders import load
from onert_py.plugin import CustomKernel, KernelDef
from tests.support.onnx_text import parse, session_of
from tests.support.samples import ROOT

WEIGHTS = np.array([1, 0, 3], np.float32)
ADD = "g (float[3] x) => (float[3] y) { y = Add(x, w) }"


def save_with_external_data(folder, location="weights.bin"):
    """The data lies at an odd offset."""
    model = parse(ADD)
    tensor = model.graph.initializer.add(name="w", dims=[3], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    for key, value in {"location": location, "offset": 1, "length": 12}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "weights.bin").write_bytes(b"\0" + WEIGHTS.tobytes())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_adds_the_weights(model):
    assert onert_py.Session(model).run([[1, 1, 1]])[0].tolist() == [2, 1, 4]


def test_external_data_is_read_and_aligned(tmp_path):
    path = save_with_external_data(tmp_path)
    assert_adds_the_weights(path)
    assert load(path).main.nodes[0].inputs[1].data.flags.aligned


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    save_with_external_data(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / "blobs" / name)
    assert_adds_the_weights(tmp_path / "snapshot" / "model.onnx")


def test_bad_external_data_is_named(tmp_path):
    path = save_with_external_data(tmp_path)
    with pytest.raises(ModelError, match=r"'weights\.bin'.*as a path"):
        onert_py.Session(path.read_bytes())
    (tmp_path / "weights.bin").write_bytes(b"short")
    with pytest.raises(ModelError, match=r"'weights\.bin' is too short"):
        onert_py.Session(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(ModelError, match=r"weights\.bin is missing"):
        onert_py.Session(path)


@pytest.mark.parametrize("location", ["../weights.bin", "..\\weights.bin", "{tmp_path}/weights.bin", "link"])
def test_data_outside_the_folder_is_refused(tmp_path, location):
    save_with_external_data(tmp_path)
    path = save_with_external_data(tmp_path / "inner", location.format(tmp_path=tmp_path))
    (tmp_path / "inner" / "link").symlink_to(tmp_path / "weights.bin")
    with pytest.raises(ModelError, match="outside the model's folder"):
        onert_py.Session(path)


def test_a_package_holds_a_model_with_its_data(tmp_path):
    package = tmp_path / "package"
    (package / "metadata").mkdir(parents=True)
    save_with_external_data(package / "models")
    manifest = {"models": ["models/model.onnx"], "model-types": ["onnx"]}
    (package / "metadata" / "MANIFEST").write_text(json.dumps(manifest))
    assert_adds_the_weights(package)
    assert_adds_the_weights(shutil.make_archive(tmp_path / "zipped", "zip", package))


@pytest.mark.parametrize("indices", [[0, 2], [[0], [2]]])
def test_sparse_initializers(indices):
    model = parse(ADD)
    parts = numpy_helper.from_array(WEIGHTS[::2], "w"), numpy_helper.from_array(np.array(indices, np.int64))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3]))
    assert_adds_the_weights(model.SerializeToString())


def test_an_input_with_an_initializer_is_a_constant():
    model = parse("g (float[3] w, float[3] x) => (float[3] y) <float[3] w = {1, 0, 3}> { y = Add(x, w) }")
    assert_adds_the_weights(model.SerializeToString())


def test_all_that_is_unsupported_is_listed_at_once():
    text = """g (float[3] x, string[1] words) => (float[3] y) {
        a = com.example.Mystery(x) b = Gelu<approximate = "cubic">(a) y = Mod<fmod = 7>(b, b)
        z = StringNormalizer(words) }"""
    with pytest.raises(UnsupportedError) as refusal:
        session_of(text, opset=20)
    for part in (
        "STRING",
        "com.example.Mystery",
        "approximate='cubic'",
        "fmod=7",
        "StringNormalizer",
        "custom_kernels",
    ):
        assert part in str(refusal.value)


def test_opsets_out_of_range():
    with pytest.raises(UnsupportedError, match="upgrade the onnx package"):
        session_of(ADD, opset=1000)
    with pytest.raises(ModelError, match="no opset 0"):
        session_of(ADD, opset=0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ADD, "'w' is read before anything writes it"),
        ("g (float[3] x, int64[3] w) => (float[3] y) { y = Add(x, w) }", r"Add \(operator 0\)"),
        ("g (float[3] x) => (float[3] y) { y = Concat(x, x) }", "axis"),
        ("g (float[3] x) => (float[3] y) { y = other.Op(x) }", "does not import"),
        ('g (float x) => (float y) { y = local.F(x) } <domain: "local"> F (a) => (b) { b = local.F(a) }', "themselves"),
    ],
)
def test_unsound_models(text, message):
    with pytest.raises(ModelError, match=message):
        session_of(text)


def test_a_damaged_file_only_ever_gives_our_errors():
    text = """g (float[2, 3] x, bool p) => (float[] y) <int64[1] k = {1}> {
        a = ReduceSum<keepdims = 0>(x, k) b = Selu<alpha = 1.0>(a) c = Transpose<perm = [0]>(b)
        y = If(p) <then_branch = t () => (float[] r) { r = Concat<axis = 0>(c, a) },
                   else_branch = e () => (float[] s) { s = Constant<value = float[1] {1}>() }> }"""
    content, rng = parse(text).SerializeToString(), np.random.default_rng(0)
    for end in range(1, len(content) // 2, 7):
        with pytest.raises(ModelError, match="truncated or damaged"):
            onert_py.Session(content[:end])
    for at in range(len(content)):
        damaged = bytearray(content)
        damaged[at] = rng.integers(256)
        try:
            session = onert_py.Session(bytes(damaged), "reference")
        except OnertError:
            continue
        assert session.outputs


def test_custom_kernels_resolve_by_domain_and_version():
    def kernel(domain, version):
        class Scale(CustomKernel):
            definition = KernelDef("Scale", domain=domain, since_version=version)

            def compute(self, context):
                x = context.required_input(0)
                context.required_output(0, x.shape)[...] = x * self.info.attributes["by"] + version

        return Scale

    text = "g (float[N] x) => (int64[N] y) <int64[N] a> { a = com.example.Scale<by = 10.0>(x) y = Neg(a) }"
    kernels = [kernel("com.example", 1), kernel("com.example", 2), kernel("com.example", 4), kernel("other", 3)]
    (y,) = session_of(text, custom_kernels=kernels).run([[1, 2]])
    assert (y.dtype, y.tolist()) == (np.int64, [-12, -22])
    with pytest.raises(UnsupportedError, match="check the domain"):
        session_of(text, custom_kernels=kernels[2:])


def test_other_formats_do_not_import_onnx():
    program = "import sys, onert_py; onert_py.Session('examples/digits', 'reference'); assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_the_backend_api():
    model = parse("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    assert onnx_backend.run_model(model, WEIGHTS)["y"].tolist() == [-1, 0, -3]
    assert onnx_backend.run_node(helper.make_node("Mul", ["a", "b"], ["c"]), [WEIGHTS] * 2)[0].tolist() == [1, 0, 9]
    assert onnx_backend.is_compatible(model)
    assert not onnx_backend.is_compatible(parse("g (float x) => (float y) { y = com.example.Mystery(x) }"))
    with pytest.raises(OptionError, match="opencl"):
        onnx_backend.prepare(model, "CUDA")


def test_the_examples_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("g (float[N, 3] x) => (float[N, 3] y) { y = Relu(x) }"), "model.onnx")
    for example in re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/onnx.md").read_text(), re.MULTILINE | re.DOTALL):
        exec(example, names := {})
        assert names["outputs"][0].tolist() == [[1, 0, 3]]
