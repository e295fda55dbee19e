from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.models import ModelBuilder, T, const
from tests.support.samples import DIGITS, blocks, difference, onnx_model, saved
from tests.tools.quantizing import PICTURES, float_classifier, quantized, saved_pictures


def decibels(ours, right):
    right = np.asarray(right, float)
    return 10 * np.log10(np.sum(right**2) / np.sum((ours - right) ** 2))


def by_name(report):
    return {tensor["name"]: tensor for tensor in report["tensors"]}


def onnx_runtime_values(path, name):
    model, options = onnx.load(path), onnxruntime.SessionOptions()
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.array([session.run([name], {"x": picture})[0] for picture in PICTURES])


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_the_noise_is_what_onnx_runtime_has_in_those_tensors(cli, form):
    original, oracle = float_classifier(), quantized("float.onnx", "oracle.onnx")
    report = cli.json("compare", quantized(original, form=form), "--against", original, "-i", saved_pictures())
    tensors = by_name(report)
    for name in ("active", "second", "gated"):  # the first lost its Relu to the quantizer
        ours, right = (
            onnx_runtime_values(oracle, f"{name}_DequantizeLinear_Output"),
            onnx_runtime_values(original, name),
        )
        assert tensors[name]["snr_db"] == pytest.approx(decibels(ours, right), abs=0.2)
    ours, right = (onnx_runtime_values(path, "scores") for path in (oracle, original))
    (output,) = report["outputs"]
    assert output["snr_db"] == pytest.approx(decibels(ours, right), abs=0.5)
    assert output["same_top_1"] == np.mean(ours.argmax(-1) == right.argmax(-1))


def test_the_layer_that_hurts_is_told_from_those_that_only_pass_its_noise_on(cli):
    original = float_classifier(outlier=40)
    flags = quantized(original), "--against", original, "-i", saved_pictures()
    tensors = by_name(cli.json("compare", *flags))
    assert tensors["second"]["alone_db"] < 20 < 30 < tensors["gated"]["alone_db"]
    assert tensors["gated"]["snr_db"] < 20
    lines = cli.text("compare", *flags, "--html", "page.html").splitlines()
    assert lines[lines.index("The layers that hurt most") + 2].split()[:2] == ["second", "Conv"]
    assert Path("page.html").read_text().count("<circle") == 2 * len(tensors)


def test_scores_that_share_a_scale_with_coordinates_are_reported_flat(cli):
    graph = """head (float[1, 3, 12, 12] x) => (float[1, 6, 12, 12] y) <float size = {640}> {
        boxes = Mul (x, size)
        y = Concat <axis = 1> (boxes, x)
    }"""
    onnx.save(onnx_model(graph), "float.onnx")
    (output,) = cli.json("compare", quantized("float.onnx"), "--against", "float.onnx", "-i", saved_pictures())[
        "outputs"
    ]
    assert output["snr_db"] > 40
    assert output["flattened"] == {"axis": 1, "slices": 6, "count": 3, "float_span": pytest.approx(1, abs=0.02)}


def two_layers(dtype, names=("<b>hidden", "y")):
    model, rng = ModelBuilder(), np.random.default_rng(0)
    x = model.input((4, 16), dtype, 1 / 127 if dtype == np.int8 else None, name="x")
    for name, scale in zip(names, (0.05, 0.1)):
        weights = rng.integers(-127, 128, (16, 16)).astype(np.int8)
        weights = const(weights, scale=0.005) if dtype == np.int8 else const(weights * np.float32(0.005))
        y = T((4, 16), dtype, scale if dtype == np.int8 else None, name=name)
        x = model.add("FULLY_CONNECTED", [x, weights, None], y, "FullyConnectedOptions")
    return model.build(x)


def litert_values(model, x):
    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    details = interpreter.get_tensor_details()
    return {each["name"]: interpreter.get_tensor(each["index"]) * (each["quantization"][0] or 1) for each in details}


def test_a_tflite_model_gets_the_float_inputs_quantized(cli):
    x = np.random.default_rng(1).uniform(-1, 1, (4, 16)).astype(np.float32)
    np.save("x.npy", x)
    flags = saved(two_layers(np.int8)), "--against", saved(two_layers(np.float32), "float.tflite"), "-i", "x.npy"
    tensors = by_name(cli.json("compare", *flags, "--html", "page.html"))
    ours, right = (
        litert_values(two_layers(np.int8), np.int8(np.rint(x * 127))),
        litert_values(two_layers(np.float32), x),
    )
    expected = {name: pytest.approx(decibels(ours[name], right[name]), abs=0.01) for name in ("<b>hidden", "y")}
    assert {name: tensor["snr_db"] for name, tensor in tensors.items()} == expected
    assert tensors["<b>hidden"]["alone_db"] == tensors["<b>hidden"]["snr_db"]
    assert "<b>hidden" not in Path("page.html").read_text()


def test_float16_costs_little_and_a_model_against_itself_nothing(cli):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(float_classifier()), keep_io_types=True), "half.onnx")
    report = cli.json("compare", "half.onnx", "--against", "float.onnx")
    assert len(report["tensors"]) == 7
    assert all(55 < tensor["snr_db"] < 85 for tensor in report["tensors"])
    assert "Output 'scores': exact;" in cli.text("compare", "float.onnx", "--against", "float.onnx")


def test_models_that_share_no_names_are_compared_by_their_outputs(cli):
    other = saved(two_layers(np.float32, ("a", "b")), "float.tflite")
    report = cli.json("compare", saved(two_layers(np.int8)), "--against", other)
    assert (report["tensors"], report["outputs"][0]["snr_db"] > 20) == ([], True)
    assert "share no tensor" in report["remarks"][0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--against", "model.tflite"], "same network"),
        (["--against", "absent.onnx"], "cannot read absent.onnx"),
        (["--against", DIGITS, "--backends", "cpu,litert"], "name one"),
    ],
)
def test_what_cannot_be_held_against_each_other_is_refused(cli, flags, cause):
    saved(difference())
    assert cause in cli.error("compare", DIGITS, *flags)


def test_the_manuals_recipes_for_onnx_make_models_that_compare(cli):
    float_classifier()
    saved_pictures("samples")
    exec("\n".join(blocks("docs/quantizing.md", "python")), {})
    for model in ("int8.onnx", "dynamic.onnx", "half.onnx"):
        report = cli.json("compare", model, "--against", "float.onnx", "-i", "samples", "--backends", "reference")
        assert len(report["tensors"]) >= 6
        assert min(float(tensor["snr_db"]) for tensor in report["tensors"]) > 25
