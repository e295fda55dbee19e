"""What compare makes of a difference: a model that reproduces it, or an account of a peer's roundings."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

from onert_py import Session
from onert_py.backends.reference import ReferenceBackend
from onert_py.ir import Node
from onert_py.loaders import load
from onert_py.ops.reshape import Identity
from onert_py.plugin import RewriteRule
from onert_py.testing.deviation import deviation
from onert_py.tools.accuracy.roundings import explain
from onert_py.tools.editing import open_model_file
from tests.support.cases import assert_same, case_names, make_case
from tests.support.depth import IS_THOROUGH
from tests.support.samples import DIGITS, SEVEN, onnx_model, saved
from tests.tools.planting import off_by_one
from tests.tools.quantizing import PICTURES, float_classifier, quantized


def reproducer(cli, model, *flags):
    """Its model and inputs, after the printed command has shown the fault again."""
    part = cli.json("compare", model, "--backends", "faulty", "--save", "it's bad.npz", *flags, code=1)["reproducer"]
    assert "diverges first" in cli.text(*shlex.split(part["command"])[1:], code=1)
    return part["model"], list(np.load(part["inputs"]).values())


def codes(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_a_tflite_reproducer_has_one_operator_and_runs_in_litert(cli, plant):
    plant(off_by_one(lambda node: node.output.name == "features_2"))
    model, [x] = reproducer(cli, DIGITS, "-i", SEVEN)
    assert [node.op.name for node in load(model).main.nodes] == [load(DIGITS).main.nodes[2].op.name]
    interpreter = Interpreter(model)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(result, np.load("it's bad.npz")["expected_0"], atol=1e-4)


def test_an_onnx_reproducer_keeps_its_conversions_and_runs_in_onnx_runtime(cli, plant):
    plant(off_by_one(lambda node: node.op.name == "Conv2D" and node.op.window.strides == (2, 2)))
    onnx.save(onnx.load(quantized(float_classifier())), "split.onnx", save_as_external_data=True, size_threshold=100)
    model, [x] = reproducer(cli, "split.onnx")
    assert codes(model) == ["DequantizeLinear", "DequantizeLinear", "Conv", "QuantizeLinear"]
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(Path(model).read_bytes())
    theirs = session.run(None, {session.get_inputs()[0].name: x})
    assert deviation(theirs, Session(model).run([x]), 0).error <= 1


class CancelsNeighbours(ReferenceBackend):
    name = "faulty"

    class Rule(RewriteRule):
        compatible_backends = frozenset({"faulty"})

        def rewrite(self, node, links):
            feeder = links.sole_feeder(node.input(0), node)
            if feeder and (feeder.op.name, node.op.name) == ("Abs", "Neg"):
                return [Node(Identity(), feeder.inputs, node.outputs)]

    def transformers(self):
        return [self.Rule()]


def test_a_fault_that_needs_two_operators_gets_both(cli, plant):
    plant(CancelsNeighbours)
    onnx.save(
        onnx_model("g (float[9] x) => (float[9] y) { a = Sin (x) b = Abs (a) c = Neg (b) y = Exp (c) }"), "m.onnx"
    )
    assert codes(reproducer(cli, "m.onnx")[0]) == ["Abs", "Neg"]


def test_a_fault_inside_a_branch_gets_the_operator_round_it(cli, plant):
    plant(off_by_one(lambda node: node.op.name == "Neg"))
    graph = """g (float[9] x, bool c) => (float[9] y) {
        a = Sin (x)
        b = If (c) <then_branch = t () => (float[9] p) { p = Neg (a) },
                    else_branch = e () => (float[9] q) { q = Neg (x) }>
        y = Exp (b)
    }"""
    onnx.save(onnx_model(graph), "m.onnx")
    assert codes(reproducer(cli, "m.onnx")[0]) == ["If"]


def test_a_package_of_several_models_still_gets_the_arrays(cli, plant):
    plant(off_by_one(lambda node: True))
    onnx.save(onnx_model("g (float[9] x) => (float[9] y) { y = Sin (x) }"), "m.onnx")
    cli.text("pack", "m.onnx", "m.onnx", "--connect", "0:0:0=1:0:0", "-o", "chain")
    assert "connects several models" in cli.json("compare", "chain", "--backends", "faulty", code=1)["no_reproducer"]
    assert [path.name for path in Path().glob("divergence*")] == ["divergence.npz"]


@pytest.mark.usefixtures("cli")
def test_a_copy_of_all_operators_computes_the_same(subtests):
    for name in case_names()[:: 7 if IS_THOROUGH else 40]:
        with subtests.test(name):
            case = make_case(name)
            file = open_model_file(saved(case.model, "model"), load(case.model))
            copy = file.whole(dict(zip(file.inputs, case.inputs)), file.outputs)
            assert_same(*(Session(model, "reference").run(case.inputs) for model in (copy, case.model)), 0)


def explanation(model, tampered):
    """For a peer that is ONNX Runtime, except that one tensor is moved by some steps."""
    feed = [PICTURES[0]]

    def run_peer(content):
        proto = onnx.ModelProto.FromString(content)
        (writer,) = (node for node in proto.graph.node if node.output == ["second_QuantizeLinear_Output"])
        (scale,) = (onnx.numpy_helper.to_array(x) for x in proto.graph.initializer if x.name == writer.input[1])
        proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(tampered * scale), "offset"))
        proto.graph.node.append(onnx.helper.make_node("Add", [writer.input[0], "offset"], ["moved"]))
        writer.input[0] = "moved"
        return onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": feed[0]})

    def error_of(outputs):
        return deviation(outputs, Session(model, "reference").run(feed), 0).error

    error = error_of(run_peer(Path(model).read_bytes()))
    assert error > 1e-3
    return explain(open_model_file(model, load(model)), feed, run_peer, error_of, error, 1e-3)


@pytest.mark.usefixtures("cli")
def test_roundings_are_told_from_a_fault():
    model = quantized(float_classifier())
    assert explanation(model, tampered=0.3).only_roundings
    fault = explanation(model, tampered=3)
    assert not fault.only_roundings
    assert "'second_QuantizeLinear_Output' is off by 3 steps" in fault.text


def test_a_peer_that_rounds_otherwise_is_said_to(cli):
    """ONNX Runtime takes its softmax from a table."""
    graph = "g (float[1, 3, 12, 12] x) => (float[1, 3, 12, 12] y) <float k = {9}> { a = Mul (x, k) y = Softmax (a) }"
    onnx.save(onnx_model(graph), "float.onnx")
    np.save("x.npy", PICTURES[0])
    report = cli.json("compare", quantized("float.onnx"), "--backends", "onnxruntime", "-i", "x.npy", code=1)
    assert report["results"][0]["only_roundings"]
    assert "differ only by quantized roundings" in report["results"][0]["verdict"]
