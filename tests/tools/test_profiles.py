from pathlib import Path

import numpy as np
import onnx
import pytest

from onert_py.ir import FLOAT32, Node, Operand
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.elementwise import Unary
from onert_py.ops.fused import Fused
from onert_py.tools.bench import peak
from onert_py.tools.report import profiles
from onert_py.tools.report.terminal import operators_text, short_names
from tests.support.samples import difference, onnx_model, saved
from tests.tools.quantizing import float_classifier, quantized


@pytest.fixture
def known_peak(monkeypatch):
    monkeypatch.setattr(profiles, "peak_rate", lambda backend, dtype, options: {"float32": 1e9, "int8": 4e9}[dtype])


@pytest.mark.usefixtures("known_peak")
@pytest.mark.parametrize(
    ("inputs", "body", "count"),
    [
        ("float[1,4,9,9] a, float[6,2,3,3] b", "Conv <group = 2, strides = [2, 2]> (a, b)", 6 * 4 * 4 * 2 * 9),
        ("float[1,4,5,5] a, float[4,3,2,2] b", "ConvTranspose <strides = [2, 2]> (a, b)", 4 * 25 * 3 * 4),
        ("float[2,1,3,4] a, float[5,4,6] b", "MatMul (a, b)", 2 * 5 * 3 * 4 * 6),
        ("float[4,3] a, float[4,5] b", "Gemm <transA = 1> (a, b)", 3 * 4 * 5),
        ("float[2,3,4] a, float[2,5,4] b", 'Einsum <equation = "bij,bkj->bik"> (a, b)', 2 * 3 * 4 * 5),
        ("float[7,2,3] a, float[1,20,3] b, float[1,20,5] c", "LSTM <hidden_size = 5> (a, b, c)", 7 * 2 * 20 * 8),
        ("float[7,2,3] a, float[1,15,3] b, float[1,15,5] c", "GRU <hidden_size = 5> (a, b, c)", 7 * 2 * 15 * 8),
        ("float[9] a", "Sin (a)", 0),
    ],
)
def test_multiply_adds(cli, inputs, body, count):
    onnx.save(onnx_model(f"g ({inputs}) => (float[] y) {{ y = {body} }}"), "m.onnx")
    rows = cli.json("run", "m.onnx", "--profile", "--backends", "reference")["profile"]
    assert sum(row["multiply_adds"] for row in rows) == count


@pytest.mark.usefixtures("known_peak")
@pytest.mark.parametrize(("is_quantized", "size", "rate"), [(False, 4, 1e9), (True, 1, 4e9)])
def test_a_layer_has_its_name_shapes_bytes_and_share_of_the_peak(cli, is_quantized, size, rate):
    model = quantized(float_classifier()) if is_quantized else float_classifier()
    rows = cli.json("run", model, "--profile", "--html", "page.html")["profile"]
    assert sum(row["multiply_adds"] for row in rows) == 144 * 8 * 27 + 25 * 8 * 72 + 2000
    (dense,) = (row for row in rows if row["multiply_adds"] == 2000)
    assert (dense["name"], dense["inputs"], dense["outputs"]) == ("scores", [[1, 200]], [[1, 10]])
    assert dense["bytes"] == size * (200 + 2000) + 4 * 10
    assert dense["share_of_peak"] == pytest.approx(2000 / (dense["ms"] / 1000) / rate)
    assert "1x200" in Path("page.html").read_text()


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_the_peak_is_measured_natively(monkeypatch, dtype):
    monkeypatch.setattr(peak, "_SECONDS", 0)
    assert 0 < peak.peak_rate("cpu", dtype, {"threads": 1}) < np.inf


@pytest.mark.parametrize("command", [["run", "--profile"], ["compare"], ["inspect"]])
def test_piped_tables_are_narrow(cli, command):
    text = cli.text(*command, saved(difference(("a", "b", "scope/" * 90 + "end;" + "other" * 90))))
    tables = [line for line in text.splitlines() if line.startswith(" ")]
    assert 0 < max(map(len, tables)) <= 132


@pytest.mark.parametrize(
    ("kinds", "label"),
    [
        ("Abs Sin", "Abs+Sin"),
        ("Logistic Dense Logistic Dense", "FullyConnected*2+Logistic*2"),
        ("Abs Sin Cos Dense Exp Log Neg Neg", "FullyConnected+Abs+Sin+5 more"),
    ],
)
def test_a_fused_name_is_short_and_leads_with_the_heavy_operations(kinds, label):
    ops = [FullyConnected() if kind == "Dense" else Unary(kind) for kind in kinds.split()]
    assert Fused.node("Chain", [Node(op, [Operand(FLOAT32)], [Operand(FLOAT32)]) for op in ops]).op.label == label


def test_short_names_keep_what_tells_layers_apart():
    names = [f"net/block_{at}/{part}/norm/FusedBatchNormV3;net/more" for at in range(3) for part in ("in", "out")]
    assert list(short_names(names, 12).values())[:3] == ["block_0/in", "block_0/out", "block_1/in"]


def test_operators_are_given_as_ranges():
    assert [operators_text(x) for x in ((), (1, 2, 3, 7), range(0, 99, 2))] == ["", "1-3,7", "...,98"]
