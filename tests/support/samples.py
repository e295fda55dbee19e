"""Small models for the tests of the command line and of the other runtimes' APIs."""

import re
import wave
from pathlib import Path

import numpy as np

from tests.support.models import ModelBuilder, T, const

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples" / "digits"
SEVEN = DIGITS / "seven.png"


def saved(model, name="model.tflite"):
    Path(name).write_bytes(model)
    return name


def saved_sound(samples, rate, name="sound.wav"):
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.int16(np.multiply(samples, 32767)).tobytes())
    return name


def echo(shape, dtype=np.float32, name="x", flat=True, **fields):
    """A model whose output is its input."""
    model = ModelBuilder()
    x = model.input(shape, dtype, name=name, **fields)
    y = T((int(np.prod(shape)),) if flat else shape, dtype, x.scale, x.zero_point, name="y")
    return model.build(model.add("RESHAPE", [x, const([-1] if flat else shape)], y))


def difference(names=("a", "b", "a - b"), shape=(1, 3), **fields):
    model = ModelBuilder()
    inputs = [model.input(shape, name=name, **fields) for name in names[:2]]
    return model.build(model.add("SUB", inputs, T(shape, name=names[2], **fields), "SubOptions"))


def accumulator(size=3):
    """A model that keeps the sum of its inputs in a resource variable. Its signatures are 'add' and 'read'."""
    model = ModelBuilder()

    def state(graph):
        resource = T(dtype=np.int32, fields={"type": model.schema("TensorType").RESOURCE})
        handle = graph.add("VAR_HANDLE", [], resource, "VarHandleOptions", container="", shared_name="sum")
        return handle, graph.add("READ_VARIABLE", [handle], T((size,)))

    x = model.input((size,), name="x")
    handle, before = state(model)
    total = model.add("ADD", [before, x], T((size,), name="total"), "AddOptions")
    model.add("ASSIGN_VARIABLE", [handle, total], [])
    reader, _ = model.subgraph("read")
    factor = reader.input((1,), name="factor")
    reader.outputs = [reader.add("MUL", [state(reader)[1], factor], T((size,)), "MulOptions")]
    start, index = model.subgraph("start")
    start.add("ASSIGN_VARIABLE", [state(start)[0], const(np.zeros(size, np.float32))], [])
    model.add("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=index)
    model.operators.insert(0, model.operators.pop())
    start.operators.pop(1)  # nothing may read a variable before it is first assigned
    model.signatures["add"] = model, {"value": x}, {"sum": total}
    model.signatures["read"] = reader, {"factor": factor}, {"scaled": reader.outputs[0]}
    return model.build(total)


def cached_dense(width=32, length=16):
    """'prefill' and 'decode' write 8 rows or 1 of one dense layer into a cache. 'decode' also sums the cache."""
    model = ModelBuilder()
    weights = const(np.random.default_rng(0).random((width, width), np.float32))
    for name, rows, graph in (("prefill", 8, model), ("decode", 1, model.subgraph()[0])):
        shapes = {"x": ((rows, width), np.float32), "at": ((2,), np.int32), "cache": ((length, width), np.float32)}
        inputs = {key: graph.input(*shapes[key]) for key in (shapes if rows == 1 else reversed(shapes))}
        y = graph.add("FULLY_CONNECTED", [inputs["x"], weights, None], T((rows, width)))
        cache = graph.add("DYNAMIC_UPDATE_SLICE", [inputs["cache"], y, inputs["at"]], T((length, width)))
        outputs = {"sums": graph.add("SUM", [cache, const([1])], T((length,)), "ReducerOptions")} if rows == 1 else {}
        graph.outputs = [*outputs.values(), cache]
        model.signatures[name] = graph, inputs, outputs | {"cache": cache}
    return model.build()


def onnx_model(text, opset=17):
    """From ONNX's textual syntax for a graph."""
    import onnx.parser

    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
