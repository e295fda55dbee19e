import re
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers

from onert_py import ExecutionError, OptionError, Session, UnsupportedError
from onert_py.errors import DeviceError
from onert_py.plugin import CustomKernel, KernelDef, MemoryType
from tests.support.graphs import apply, chain, floats, ops_of
from tests.support.mock_device import DeviceMemory
from tests.support.models import ModelBuilder, T, const

MODEL = chain("NEG", "MyOp", "NEG", shape=(2,), dynamic=(0,))


def kernel(compute, definition=None, **members):
    members |= {"definition": definition or KernelDef("MyOp"), "compute": lambda self, context: compute(context)}
    return type("MyKernel", (CustomKernel,), members)


def same_shape(self, shapes):
    return [shapes[0]]


def adding(amount):
    def compute(context):
        context.output(0, context.input(0).shape)[...] = context.input(0) + amount

    return compute


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    builder = ModelBuilder()
    options = bytes(flexbuffers.Dumps({"threshold": 0.5}))
    (tmp_path / "model.tflite").write_bytes(
        builder.build(apply(builder, "SoftShrink", builder.input((3,)), options=options))
    )
    page = (Path(__file__).parents[2] / "docs" / "custom-operators.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["outputs"][0].tolist() == [-1.5, 0, 0.5]


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("members", [{}, {"infer": same_shape}], ids=["dynamic", "planned"])
def test_a_kernel_is_prepared_once_and_follows_the_shapes(backend, members):
    prepared = []
    custom = kernel(adding(1), prepare=lambda self: prepared.append(self), **members)
    session = Session(MODEL, backend, custom_kernels=[custom])
    assert [session.run([x])[0].tolist() for x in ([1], [1, 2, 3], [5])] == [[0], [0, 1, 2], [4]]
    assert (len(prepared), ops_of(session)[1], len(session._loaded.entry.executor.steps)) == (
        1,
        "MyOp",
        1 if members else 3,
    )


def test_the_context_describes_the_operator():
    def compute(context):
        assert (context.op_type, context.domain, context.node_name) == ("MyOp", "", "first")
        assert (context.input_count, context.output_count, context.implicit_input_count) == (4, 4, 0)
        assert [context.variadic_input_count(formal) for formal in range(3)] == [1, 1, 2]
        assert [
            context.input(1),
            context.input(9),
            context.input_type(1),
            context.output(1),
            context.output_type(3),
        ] == [None] * 5
        assert (context.input_type(2).dtype, context.input_type(2).scale, context.output_type(2).dtype) == (
            np.int8,
            0.5,
            np.int32,
        )
        assert [context.inferred_input_shape(0), context.inferred_input_shape(1)] == [(2,), None]
        assert [context.inferred_output_shape(0), context.inferred_output_shape(2)] == [(2,), None]
        assert (context.device_id, context.compute_stream, context.use_deterministic_compute) == (0, None, True)
        assert context.logger.name == "onert_py.custom.MyOp"
        scratch = context.scratch((2,), np.float64)
        scratch[...] = list(context.thread_pool.map(abs, context.required_input(0)))
        context.required_output(0)[...] = scratch * context.input(3)
        context.output(2, (3,))[...] = context.input(2)

    builder = ModelBuilder()
    inputs = [builder.input((2,)), None, const([7], np.int8, scale=0.5), const(2.0)]
    outputs = [T((2,), name="first"), None, T((1,), np.int32, dynamic=(0,)), None]
    builder.add("MyOp", inputs, outputs, b"\1\2")
    custom = kernel(compute, variadic_from=2, prepare=lambda self: options.append(self.info.options))
    options = []
    session = Session(builder.build(*outputs[::2]), custom_kernels=[custom], config={"DETERMINISTIC_COMPUTE": 1})
    assert [output.tolist() for output in session.run([[-1, 2]])] == [[2, 4], [7, 7, 7]]
    assert options == [b"\1\2"]


def test_the_newest_fitting_kernel_on_the_first_backend_is_chosen():
    kernels = [
        kernel(adding(1), KernelDef("MyOp", since_version=0)),
        kernel(adding(2), KernelDef("MyOp", since_version=1)),
        kernel(adding(3), KernelDef("MyOp", since_version=2)),
        kernel(adding(4), KernelDef("MyOp", backend="cpu")),
        kernel(adding(5), KernelDef("MyOp", domain="com.example")),
        kernel(adding(6), KernelDef("MyOp", backend="reference", types=("int8",))),
    ]
    results = [Session(MODEL, name, custom_kernels=kernels).run([[0]])[0].item() for name in ("reference", "cpu")]
    assert results == [-2, -4]
    with pytest.raises(UnsupportedError, match=r"no custom kernel for MyOp \(version 1\) fits"):
        Session(MODEL, "reference", custom_kernels=kernels[2:])


def test_a_custom_operator_is_never_taken_for_one_of_ours():
    custom = kernel(adding(1), KernelDef("Neg"), infer=same_shape)
    assert Session(chain("Neg", shape=(1,)), custom_kernels=[custom]).run([[2]])[0].item() == 3


@pytest.mark.parametrize("executor", ["Linear", "Parallel"])
def test_a_kernel_can_work_in_a_devices_memory(mock_devices, executor):
    def compute(context):
        x, scale, offset, y = context.input(0), context.input(1), float(context.input(2)[0]), context.output(0)
        context.compute_stream.append(lambda: np.copyto(y.on_device, x.on_device * scale.on_device + offset))

    builder = ModelBuilder()
    x = apply(builder, "NEG", builder.input((2,)))
    model = builder.build(apply(builder, "ABS", apply(builder, "MyOp", x, const(3.0), x)))
    definition = KernelDef("MyOp", backend="mock", input_memory={2: MemoryType.HOST})
    session = Session(model, "mock", executor=executor, custom_kernels=[kernel(compute, definition, infer=same_shape)])
    assert ops_of(session) == ["Permute", "Neg", "Permute", "MyOp", "Abs", "Permute"]
    assert session.run([[1, 2]])[0].tolist() == [4, 7]
    with pytest.raises(OptionError, match=r"must define infer\(\)"):
        Session(model, "mock", custom_kernels=[kernel(compute, definition)])


@pytest.mark.parametrize("members", [{}, {"infer": same_shape}], ids=["dynamic", "planned"])
@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda context: {}["key"], "KeyError"),
        (lambda context: None, "did not write output 0"),
        (lambda context: context.input(0).fill(0), "read-only"),
        (lambda context: context.required_input(1), "input 1 is required"),
        (lambda context: context.required_output(1), "output 1 is required"),
        (lambda context: [context.output(0, (2,)), context.output(0, (3,))], r"has the shape \[2\], not \[3\]"),
    ],
)
def test_a_kernels_mistakes_name_its_node(compute, message, members):
    x = floats(1, 2)
    with pytest.raises(ExecutionError, match=rf"MyOp \(operator 0\): .*{message}"):
        Session(chain("MyOp", shape=(2,)), custom_kernels=[kernel(compute, **members)]).run([x])
    assert x.tolist() == [1, 2]


def test_the_host_kernel_takes_over_when_the_device_fails(mock_devices, monkeypatch):
    def fail(self, size):
        raise DeviceError("mock", "out of memory")

    monkeypatch.setattr(DeviceMemory, "allocate", fail)
    kernels = [kernel(None, KernelDef("MyOp", backend="mock"), infer=same_shape), kernel(adding(1))]
    with pytest.warns(UserWarning, match="out of memory"):
        assert Session(MODEL, "mock", custom_kernels=kernels).run([[5]])[0].item() == 4


def test_options_that_are_not_a_map_fail_only_a_kernel_that_decodes_them():
    builder = ModelBuilder()
    model = builder.build(apply(builder, "MyOp", builder.input((1,)), options=b"\xff\xff\xff"))
    with pytest.raises(ExecutionError, match="not a FlexBuffers map"):
        Session(model, custom_kernels=[kernel(adding(1), prepare=lambda self: self.info.attributes)])
