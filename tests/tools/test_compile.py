import os
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.backends.bulk.packages import refusing, trusted
from tests.support.graphs import apply, chain
from tests.support.models import ModelBuilder
from tests.support.samples import DIGITS, SEVEN, saved


def onnx_model(op_type):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
    graph = helper.make_graph([helper.make_node(op_type, ["x"], ["y"])], "graph", [x], [y])
    return saved(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString(), "m.onnx")


@pytest.mark.parametrize("name", ["package", "package.zip"])
def test_a_package_runs_like_its_model_once_it_is_trusted(cli, name):
    report = cli.json("compile", DIGITS, "-o", name)
    assert (len(report["bulk_ops"]), report["not_compiled"]) == (1, [])
    assert "--allow-native" in cli.error("run", name)
    ours, source = (cli.json("run", model, "--allow-native", "--input", SEVEN) for model in (name, DIGITS))
    assert (ours["backends"], ours["results"]) == (["bulk"], source["results"])
    assert "Bulk" in cli.text("inspect", name, "--allow-native")
    assert "compiled already" in cli.error("compile", name, "-o", "again")


@pytest.mark.parametrize("command", ["compare", "bench"])
def test_commands_that_need_the_source_model_say_so(cli, command):
    cli.text("compile", saved(chain("NEG")), "-o", "package")
    assert "the model that it was made from" in cli.error(command, "package", "--allow-native")


def test_the_report_names_what_is_not_compiled(cli):
    with refusing([1]):
        text = cli.text("compile", saved(chain("NEG", "EXP")), "-o", "package", "--target", "Cortex-A72")
    assert "aarch64 with neon" in text and "EXP (refused)" in text


def test_shapes_are_declared_or_given_and_a_dynamic_batch_is_1(cli):
    cli.text("compile", saved(chain("NEG", dynamic=(0,))), "-o", "batch")
    assert trusted("batch").inputs[0].shape == trusted("batch").outputs[0].shape == (1, 3)
    model = saved(chain("NEG", "ABS", dynamic=(1,)))
    with refusing([1]):
        assert "ABS (refused)" in cli.error("compile", model, "-o", "wide")
        cli.text("compile", model, "-o", "wide", "--shape_prepare", "[0, [1, 5]]")
    assert trusted("wide").run([np.ones((1, 5))])[0].tolist() == [[1] * 5]


def test_a_signature(cli):
    builder = ModelBuilder()
    graph, _ = builder.subgraph()
    for each, code in ((builder, "ABS"), (graph, "NEG")):
        each.outputs = [apply(each, code, each.input((1,)))]
    builder.signatures["negate"] = graph, {"number": graph.inputs[0]}, {"result": graph.outputs[0]}
    cli.text("compile", saved(builder.build()), "-o", "package", "--signature", "negate")
    session = trusted("package", signature="negate")
    assert (session.signatures, session.run({"number": [2]})[0].tolist()) == (["negate"], [-2])


def test_the_configuration_of_a_package_is_kept(cli):
    Path("config").write_text("TRACING_MODE=1\nBACKENDS=opencl\n")
    cli.text("pack", saved(chain("NEG")), "-o", "source", "--config", "config")
    cli.text("compile", "source", "-o", "package")
    assert Path("package/metadata/config.cfg").read_text() == "TRACING_MODE=1\n"


def test_an_onnx_model_compiles_whole_or_not_at_all(cli):
    cli.text("compile", onnx_model("Neg"), "-o", "package")
    assert trusted("package").run([np.eye(2)])[0].tolist() == [[-1, 0], [0, -1]]
    with refusing([0]):
        assert "no native code: Neg" in cli.error("compile", "m.onnx", "-o", "other")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["model.tvn"], "Samsung's TRIX NPU"),
        (["missing.tflite"], "cannot read"),
        (["model.tflite", "--target", "pentium"], "cortex-a53"),
        (["model.tflite", "--threads", "1,99"], "the limit is 64"),
        (["model.tflite", "--threads", "1,,2"], "whole number"),
        (["model.tflite", "--shape_prepare", "[0, [1]]"], "cannot change its rank"),
        (["model.tflite", "-o", "model.tvn"], "exists"),
        (["model.tflite", "-o", "nowhere/package"], "no folder"),
    ],
)
def test_a_refusal_leaves_nothing_behind(cli, arguments, complaint):
    files = [saved(chain("NEG")), saved(b"TRIX" * 9, "model.tvn")]
    assert complaint in cli.error("compile", "-o", "package", *arguments)
    assert sorted(os.listdir()) == files


def test_a_full_disk_leaves_nothing_behind(cli, monkeypatch):
    model, write = saved(chain("NEG")), Path.write_bytes

    def write_bytes(path, content):
        if path.name == "model.program":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    assert "No space left" in cli.error("compile", model, "-o", "package")
    assert os.listdir() == [model]


def test_a_package_keeps_its_test_case(cli):
    cli.text("pack", DIGITS / "digits.tflite", "-o", "packed", "--test_case")
    cli.text("compile", "packed", "-o", "compiled")
    assert cli.json("run", "compiled", "--allow-native", "--check")["passed"]
