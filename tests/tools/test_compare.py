from pathlib import Path

import numpy as np
import pytest

from onert_py import BackendError
from onert_py.backends.reference import ReferenceBackend
from onert_py.testing import compare
from onert_py.testing.deviation import deviation
from tests.support.onnx_text import parse
from tests.support.samples import DIGITS, SEVEN, difference, saved
from tests.tools.planting import BadFusion, off_by_one

IMAGE = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)


BadKernel = off_by_one(lambda node: node.output.name in ("features_2", "<script>[red]\x1b"))


class Absent(ReferenceBackend):
    def __init__(self, options):
        raise BackendError("no such device")


def test_sound_backends_and_litert_are_equal(cli):
    report = cli.json("compare", DIGITS, "-i", SEVEN, "--backends", "reference,cpu,litert")
    assert [(result["name"], result["equal"]) for result in report["results"]] == [("cpu", True), ("litert", True)]
    assert [index for layer in report["results"][0]["layers"] for index in layer["origin"]] == [0, 1, 2, 3, 4]
    assert not Path("divergence.npz").exists()


def test_a_planted_fault_is_named_and_saved_and_does_not_cascade(cli, plant):
    plant(BadKernel)
    report = cli.json("compare", DIGITS, "-i", SEVEN, "--backends", "reference,cpu,faulty", code=1)
    cpu, faulty = report["results"]
    assert cpu["equal"]
    assert [layer["equal"] for layer in faulty["layers"]] == [True, True, False, True, True]
    assert "(operator 2) on faulty diverges first: tensor 'features_2'" in faulty["verdict"]
    evidence = np.load(report["saved"])
    assert evidence["input_0"].shape == (1, 7, 7, 16)
    np.testing.assert_array_equal(evidence["output_0"], evidence["expected_0"] + 1)


def test_a_fault_in_a_fusion_shows_because_layers_are_checked_against_the_file(plant):
    plant(BadFusion)
    comparison = compare(DIGITS, [IMAGE], "faulty")
    assert not comparison
    assert comparison.results[0].divergence.layer.origin == (1,)
    assert "tensor 'features_1'" in repr(comparison)


def test_amplified_roundings_are_named_as_the_cause():
    body = "k = Constant<value_float = 1e7>() s = Softmax(x) m = Mul(s, k) y = Sin(m)"
    model = parse(f"g (float[8, 64] x) => (float[8, 64] y) {{ {body} }}").SerializeToString()
    comparison = compare(model, [np.random.default_rng(0).random((8, 64), np.float32)])
    assert not comparison and comparison.results[0].only_roundings
    assert "amplifies the roundings" in str(comparison)
    assert not compare(DIGITS, [np.zeros((1, 16, 16, 1), np.float32)]).results[0].only_roundings


def test_random_floats_keep_to_a_range_that_the_model_does_not_amplify(cli):
    body = "k = Constant<value_float = -14.0>() m = Mul(x, k) e = Exp(m) y = Sin(e)"
    Path("wild.onnx").write_bytes(parse(f"g (float[512] x) => (float[512] y) {{ {body} }}").SerializeToString())
    assert not compare("wild.onnx", [np.linspace(-1, 1, 512)])
    assert cli.json("bench", "wild.onnx", "--bursts", "1", "--seconds", "0")["passed"]
    cli.text("pack", "wild.onnx", "--test_case", "-o", "wild")
    assert cli.json("run", "wild", "--check")["passed"]


def test_a_missing_backend_does_not_pass_by_falling_back(plant):
    plant(Absent)
    with pytest.raises(BackendError, match="no such device"):
        compare(DIGITS, [IMAGE], "faulty")


def test_names_stay_text_in_the_terminal_and_the_page(cli, plant):
    plant(BadKernel)
    model = saved(difference(("a", "b", "<script>[red]\x1b")), "<b>.tflite")
    out = cli.text("compare", model, "--backends", "faulty,cpu", "--html", "page.html", code=1)
    assert out.count("<script>[red]\\x1b") == 2
    assert "DIFFERENT" in out
    page = Path("page.html").read_text()
    assert "&lt;script&gt;[red]\\x1b" in page
    assert not any(text in page for text in ("<script", "<b>.tflite", "\x1b", "src=", "href="))


@pytest.mark.parametrize(("backends", "cause"), [("reference", "name something"), ("onnxruntime", "onnxruntime")])
def test_a_comparison_that_cannot_be_made_is_refused(cli, backends, cause):
    assert cause in cli.error("compare", DIGITS, "--backends", backends)


@pytest.mark.parametrize(
    ("got", "expected", "error", "equal"),
    [
        ([100.0, 0.05], [100.0, 0.0], 5e-4, True),
        ([100.0, 0.5], [100.0, 0.0], 5e-3, False),
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], 0, True),
        ([np.nan, 1.0], [1.0, 1.0], np.inf, False),
        ([1.0, 1.0], [np.inf, 1.0], np.inf, False),
        ([1e-9], [0.0], np.inf, False),
        (np.uint8([0]), np.uint8([255]), 255, False),
        ([2**62], [2**62 + 1], 1, False),
        ([True], [False], 1, False),
        ([[1.0]], [1.0], np.inf, False),
        ([], [], 0, True),
    ],
)
def test_deviation(got, expected, error, equal):
    found = deviation([np.asarray(got)], [np.asarray(expected)], tolerance=1e-3)
    assert (found.error, found.equal) == (pytest.approx(error), equal)
