import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import onnx
import pytest

from onert_py import Session
from tests.support.samples import DIGITS, SEVEN, difference, onnx_model, saved


@pytest.mark.parametrize("name", ["package", "package.zip"])
def test_a_package_holds_its_config_and_passes_its_test_case(cli, name):
    Path("keys.cfg").write_bytes(b"\xef\xbb\xbfBACKENDS=reference\r\n")
    cli.text("pack", DIGITS / "digits.tflite", "-o", name, "--config", "keys.cfg", "-i", SEVEN)
    report = cli.json("run", name, "--check", "--top", 1)
    assert (report["passed"], report["backends"]) == (True, ["reference"])
    assert report["results"][0]["top"][0][0]["index"] == 7
    assert cli.json("compare", name, "--backends", "litert")["passed"]


def test_a_wrong_expectation_fails_the_check(cli):
    cli.text("pack", saved(difference()), "-o", "package", "--test_case")
    with h5py.File("package/metadata/tc/expected.h5", "r+") as file:
        file["value/0"][0, 1] += 0.002
    assert cli.text("run", "package", "--check", code=1).endswith(
        "output 0 is off by up to 0.002\nThe test case FAILED\n"
    )


@pytest.mark.parametrize(
    ("values", "error", "code"),
    [([640, 0.5, 3], 0.3, 0), ([640, 0.5, 3], 0.7, 1), ([0.01, 0, 0], 0.0009, 0), ([0.01, 0, 0], 0.0011, 1)],
)
def test_the_check_allows_a_thousandth_of_the_largest_value_or_of_one(cli, values, error, code):
    np.save("x.npy", np.float32([values]))
    cli.text("pack", saved(difference()), "-o", "package", "-i", "x.npy", "-i", "zeros")
    with h5py.File("package/metadata/tc/expected.h5", "r+") as file:
        file["value/0"][0, 1] += error
    cli.text("run", "package", "--check", code=code)


def test_onert_runs_a_package(cli):
    pytest.importorskip("onert")
    Path("keys.cfg").write_text("EXECUTOR=Linear\n")
    cli.text("pack", saved(difference()), "-o", "package", "--config", "keys.cfg", "--test_case")
    script = "import onert, numpy; x = numpy.ones((1, 3)); print(onert.infer.session('package').infer([5 * x, x])[0])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[[4. 4. 4.]]\n"


def test_connected_models_run_as_one(cli):
    model = saved(difference())
    cli.text("pack", model, model, "--connect", "0:0:0=1:0:1", "-o", "chain")
    (result,) = Session("chain").run([np.full((1, 3), value, np.float32) for value in (5, 2, 10)])
    assert result.tolist() == [[7, 7, 7]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.tflite", "-o", "out"], "cannot read absent.tflite"),
        (["keys.cfg", "-o", "out"], "keys.cfg is not a model"),
        (["model.tflite", "-o", "keys.cfg"], "exists"),
        (["model.tflite", "-o", "absent/out"], "no folder"),
        (["model.tflite", "-o", "out", "--config", "keys.cfg"], "NUM_THREADS"),
        (["model.tflite", "-o", "out.zip", "-i", "zeros"], "the model takes 2"),
        (["model.tflite", "-o", "out", "--connect", "0:0:0=1:0:0"], "cannot connect"),
    ],
)
def test_nothing_is_left_of_a_bad_package(cli, arguments, cause):
    saved(difference())
    Path("keys.cfg").write_text("NUM_THREADS=many\n")
    assert cause in cli.error("pack", *arguments)
    assert sorted(os.listdir()) == ["keys.cfg", "model.tflite"]


def with_external_weights(folder, weight):
    model = onnx_model("g (float[2] x) => (float[2] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([weight, weight]), "w"))
    Path(folder).mkdir()
    onnx.save(model, f"{folder}/{folder}.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    return f"{folder}/{folder}.onnx"


def test_external_weights_are_packed_and_kept_apart(cli):
    first, second = with_external_weights("a", 2), with_external_weights("b", 3)
    assert cli.json("compare", first, "--backends", "onnxruntime")["passed"]
    cli.text("pack", first, "-o", "one.zip")
    cli.text("pack", first, second, "--connect", "0:0:0=1:0:0", "-o", "two")
    assert [Session(package).run([[1, 1]])[0][0] for package in ("one.zip", "two")] == [2, 6]


def test_made_up_inputs_keep_away_from_where_the_model_is_chaotic(cli):
    """Below 0 it takes the sine of millions, which the last bit of the input decides."""
    body = "n = Neg(x) r = Relu(n) large = Mul(r, k) s = Sin(large) y = Add(s, x)"
    model = onnx_model(f"g (float[64] x) => (float[64] y) <float k = {{1e7}}> {{ {body} }}")
    cli.text("pack", saved(model.SerializeToString(), "model.onnx"), "-o", "package", "--test_case")
    with h5py.File("package/metadata/tc/input.h5") as file:
        assert 0 <= file["value/0"][:].min() < 0.2
    assert "passed" in cli.text("run", "package", "--check")
