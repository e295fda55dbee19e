"""Each script runs on LiteRT and on our face, and must see the same."""

import gc
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import interpreter as real

from onert_py import OnertError, litert
from onert_py.plugin import CustomKernel, KernelDef
from tests.support.graphs import chain
from tests.support.models import ModelBuilder, T, const
from tests.support.samples import DIGITS, accumulator, cached_dense, difference, echo

X = np.float32([[1, 2, 3]])
DIGITS_MODEL = (DIGITS / "digits.tflite").read_bytes()
LONG = 1 << 15
IMAGE = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)


def opened(module, model, **options):
    kernels = module.OpResolverType.BUILTIN_REF
    interpreter = module.Interpreter(model_content=model, experimental_op_resolver_type=kernels, **options)
    interpreter.allocate_tensors()
    return interpreter


def assert_same(ours, right):
    assert type(ours) is type(right)
    if isinstance(right, dict):
        assert_same(list(ours.items()), list(right.items()))
    elif isinstance(right, list | tuple):
        for pair in zip(ours, right, strict=True):
            assert_same(*pair)
    elif isinstance(right, np.ndarray):
        np.testing.assert_allclose(ours, right, atol=1e-4, strict=True)
    else:
        assert ours == right


def quantized_dense():
    model = ModelBuilder()
    x = model.input((1, 3), np.int8, 0.5, -1, dynamic=(0,))
    weights = const([[1, 2, 3], [-4, 5, 6]], np.int8, scale=[0.1, 0.2])
    return model.build(model.add("FULLY_CONNECTED", [x, weights, None], T((1, 2), np.int8, 0.25, 3, dynamic=(0,))))


def recurrent():
    """Tensor 4 is a variable."""
    model = ModelBuilder()
    inputs = [model.input((1, 3)), const(np.eye(3), np.float32), const(np.eye(3), np.float32), const([0.0, 0, 0])]
    return model.build(model.add("RNN", [*inputs, T((1, 3), variable=True)], T((1, 3)), "RNNOptions"))


def details(module):
    for model in (quantized_dense(), DIGITS_MODEL, accumulator(), echo((), np.bool_)):
        interpreter = module.Interpreter(model_content=model)
        yield interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_signature_list()
        yield [interpreter.get_tensor_details(number) for number in range(interpreter.num_subgraphs())]


def resizing(module):
    for model, shapes in [(quantized_dense(), [(4, 3), (1, 3)]), (echo((1, 3)), [(1, 3), (2, 3), (2, 5), (1, 3)])]:
        interpreter = opened(module, model)
        for shape in shapes:
            interpreter.resize_tensor_input(0, shape)
            interpreter.allocate_tensors()
            (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(given["index"], np.arange(np.prod(shape), dtype=given["dtype"]).reshape(shape))
            interpreter.invoke()
            yield given, result, interpreter.get_tensor(result["index"])


def resizing_outputs(module):
    interpreter = opened(module, difference())
    for output_shape in [(2, 3), (7,)]:
        for index, shape in [(0, (2, 3)), (1, (2, 3)), (2, output_shape)]:
            interpreter.resize_tensor_input(index, shape)
        yield interpreter.get_output_details()
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, np.vstack([X, -X]))
        interpreter.set_tensor(1, np.vstack([X, X]))
        interpreter.invoke()
        yield interpreter.get_output_details(), interpreter.get_tensor(2)


def private_details(module):
    for model in (quantized_dense(), DIGITS_MODEL, accumulator()):
        interpreter = module.InterpreterWithCustomOps(custom_op_registerers=[], model_content=model)
        yield interpreter._get_ops_details(), interpreter._get_op_details(0)
        yield interpreter._get_tensor_details(np.int32(1), 0), interpreter._get_full_signature_list()


def views(module):
    interpreter = opened(module, difference())
    a, b, result = map(interpreter.tensor, range(3))
    a()[...], b()[...] = 5, X
    interpreter.invoke()
    copy = interpreter.get_tensor(2)
    b()[0, 1] = 0
    interpreter.invoke()
    yield copy, result().copy(), interpreter.get_tensor(1)


def preserved_tensors(module):
    interpreter = opened(module, DIGITS_MODEL, experimental_preserve_all_tensors=True)
    interpreter.set_tensor(0, IMAGE)
    interpreter.invoke()
    yield [interpreter.get_tensor(each["index"]) for each in interpreter.get_tensor_details()]


def signatures_share_state(module):
    interpreter = opened(module, accumulator())
    add, read = map(interpreter.get_signature_runner, ("add", "read"))
    for factor in (1, 10):
        yield add(value=X[0]), add(value=X[0]), read(factor=np.float32([factor]))
    yield read(factor=X[0]), read.get_input_details(), read.get_output_details(), add(value=X[0])


def large_cache(module):
    """It is large enough for runs to hand it on without copying."""
    interpreter = opened(module, cached_dense(length=LONG))
    prefill, decode = map(interpreter.get_signature_runner, ("prefill", "decode"))
    given, result = prefill.get_input_details()["cache"]["index"], prefill.get_output_details()["cache"]["index"]
    first = np.ones((LONG, 32), np.float32)
    first.flags.writeable = False
    results = [prefill(x=np.ones((8, 32), np.float32), at=np.int32([0, 0]), cache=first)]
    yield interpreter.get_tensor(given), interpreter.get_tensor(result)
    for at in range(8, 11):
        results.append(decode(x=np.ones((1, 32), np.float32), at=np.int32([at, 0]), cache=results[-1]["cache"]))
    del prefill, decode  # LiteRT cannot invoke while it has runners
    interpreter.tensor(result)()[...] = 7
    interpreter.set_tensor(given, 2 * first)
    interpreter.invoke()
    yield results, first, interpreter.get_tensor(result)


def variable_tensors(module):
    interpreter = opened(module, recurrent())
    interpreter.set_tensor(0, X)
    for step in (interpreter.allocate_tensors, lambda: interpreter.set_tensor(4, -X), interpreter.reset_all_variables):
        step()
        interpreter.invoke()
        interpreter.invoke()
        yield interpreter.get_tensor(5), interpreter.get_tensor(4)


@pytest.mark.parametrize(
    "script",
    [
        details,
        private_details,
        resizing,
        resizing_outputs,
        views,
        preserved_tensors,
        signatures_share_state,
        large_cache,
        variable_tensors,
    ],
)
def test_a_script_sees_what_it_sees_on_litert(script):
    assert_same(list(script(litert)), list(script(real)))


MISTAKES = [
    "Interpreter()",
    "Interpreter('absent.tflite')",
    "Interpreter('a.tflite', model)",
    "Interpreter(model_content=b'not a model at all')",
    "Interpreter(model_content=model[:40])",
    "Interpreter(model_content=model, num_threads=0)",
    "Interpreter(model_content=model, num_threads=1.5)",
    "Interpreter(model_content=model, experimental_op_resolver_type=7)",
    "Interpreter(model_content=model).invoke()",
    "Interpreter(model_content=model).set_tensor(0, x)",
    "Interpreter(model_content=model).get_tensor(2)",
    "it.set_tensor(0, x.astype('float64'))",
    "it.set_tensor(0, x.tolist())",
    "it.set_tensor(0, x[0])",
    "it.set_tensor(9, x)",
    "it.get_tensor(-1)",
    "it.tensor(9)()",
    "it.get_tensor_details(3)",
    "it.resize_tensor_input(9, [1, 3])",
    "it.resize_tensor_input(0, [2, 3], strict=True)",
    "it.resize_tensor_input(0, [2, 3]), it.invoke()",
    "it.resize_tensor_input(0, [1, 2]), it.allocate_tensors()",
    "it.resize_tensor_input(2, [2, 3], strict=True)",
    "it.resize_tensor_input(2, [2, 3]), it.invoke()",
    "it._get_op_details(1)",
    "it.get_signature_runner()",
    "it.get_signature_runner('absent')",
    "Interpreter(model_content=signed).get_signature_runner('add')(wrong=x)",
]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_what_it_raises_on_litert(mistake):
    def raised(module):
        names = {"Interpreter": module.Interpreter, "model": difference(), "signed": accumulator(), "x": X}
        with pytest.raises((ValueError, RuntimeError)) as caught:
            eval(mistake, {**names, "it": opened(module, difference())})
        return caught.value

    ours = raised(litert)
    assert isinstance(ours, type(raised(real))) and isinstance(ours, OnertError)


def test_a_tensor_that_is_not_kept_has_no_value():
    interpreter = opened(litert, DIGITS_MODEL)
    interpreter.invoke()
    (index,) = (each["index"] for each in interpreter.get_tensor_details() if each["name"] == "features_1")
    for read in (lambda: interpreter.get_tensor(index), interpreter.tensor(index)):
        with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
            read()


def test_a_view_stays_live_across_runs():
    interpreter = opened(litert, difference())
    a, result = interpreter.tensor(0)(), interpreter.tensor(2)()
    for value in (1, 2):
        a[...] = value
        interpreter.invoke()
        assert (result == value).all()


def test_a_reset_clears_resource_variables():
    interpreter = opened(litert, accumulator())
    add, read = map(interpreter.get_signature_runner, ("add", "read"))
    add(value=X[0])
    assert read(factor=X[0, :1])["scaled"].any()
    interpreter.reset_all_variables()
    assert not read(factor=X[0, :1])["scaled"].any()
    assert add(value=X[0])["sum"].tolist() == [1, 2, 3]


def test_an_input_that_keeps_changing_compiles_once_more():
    interpreter, sessions = opened(litert, echo((1, 3))), set()
    for length in range(4, 9):
        interpreter.resize_tensor_input(0, [1, length])
        interpreter.allocate_tensors()
        sessions.add(interpreter._main._session)
    assert len(sessions) == 1


@pytest.mark.parametrize("caught", [ValueError, OSError])
def test_delegates_are_refused_in_a_way_that_fallbacks_catch(caught):
    with pytest.raises(caught, match="Coral"):
        litert.load_delegate("libedgetpu.so.1")
    with pytest.raises(caught, match="no delegates"):
        litert.Interpreter(model_content=difference(), experimental_delegates=[object()])


@pytest.mark.parametrize("index", [1, 4], ids=["constant", "variable"])
def test_a_tensor_that_keeps_its_shape_is_not_resized(index):
    with pytest.raises(OnertError, match="keeps its shape"):
        opened(litert, recurrent()).resize_tensor_input(index, [2, 3])


@pytest.mark.parametrize("keeps_all", [False, True])
def test_a_registerer_may_be_a_custom_kernel(keeps_all):
    class Double(CustomKernel):
        definition = KernelDef("Double")

        def compute(self, context):
            context.output(0, context.input(0).shape)[...] = 2 * context.input(0)

    with pytest.warns(UserWarning, match="native kernels"):
        interpreter = litert.InterpreterWithCustomOps(
            [Double, "RegisterNative"],
            model_content=chain("NEG", "Double", shape=(1, 3)),
            experimental_preserve_all_tensors=keeps_all,
        )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    assert interpreter.get_tensor(2).tolist() == (-2 * X).tolist()
    assert [each["op_name"] for each in interpreter._get_ops_details()] == ["NEG", "Double"]


def test_a_profile_is_a_run_of_the_operations_that_are_placed():
    interpreter = litert.Interpreter(model_content=difference(), backends="reference")
    assert [(each.op, each.backend) for each in interpreter.placement()] == [("Sub", "reference")]
    with pytest.raises(OnertError, match="allocate_tensors"):
        interpreter.profile()
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, X)
    assert [each.op for each in interpreter.profile().ops] == ["Sub"]
    assert interpreter.get_tensor(2).tolist() == X.tolist()


def test_a_profile_of_a_signature_shares_the_state():
    add, read = map(opened(litert, accumulator()).get_signature_runner, ("add", "read"))
    assert {each.op for each in add.profile(value=X[0]).ops} <= {each.op for each in add.placement()}
    assert read(factor=np.float32([2]))["scaled"].tolist() == [2, 4, 6]


def decoder():
    decode = litert.Interpreter(model_content=cached_dense(length=LONG)).get_signature_runner("decode")
    return lambda cache, at: decode(x=np.ones((1, 32), np.float32), at=np.int32([at, 0]), cache=cache)["cache"]


def test_a_cache_that_goes_round_takes_no_new_memory():
    step = decoder()
    cache = step(step(step(np.zeros((LONG, 32), np.float32), 0), 1), 2)
    tracemalloc.start()
    try:
        for at in range(3, 8):
            cache = step(cache, at)
        assert tracemalloc.get_traced_memory()[1] < cache.nbytes // 4
    finally:
        tracemalloc.stop()
    assert cache[:8].all() and not cache[8:].any()


@pytest.mark.parametrize("hold", [lambda x: x[5:].T, memoryview, np.lib.stride_tricks.as_strided])
def test_any_view_of_a_result_keeps_its_values(hold):
    step = decoder()
    cache = step(np.zeros((LONG, 32), np.float32), 0)
    held = hold(cache)
    before = np.array(held)
    for at in range(5, 10):
        cache = step(cache, at)
    assert np.array_equal(held, before)


def test_runners_hold_one_copy_of_the_weights():
    width = 1024
    model = cached_dense(width)

    def compiled(interpreter, name):
        return interpreter.get_signature_runner(name).placement()

    compiled(litert.Interpreter(model_content=model), "decode")  # imports and compiling
    interpreter = litert.Interpreter(model_content=model)
    compiled(interpreter, "prefill")
    tracemalloc.start()
    try:
        compiled(interpreter, "decode")
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < width * width  # a quarter of the weights
    finally:
        tracemalloc.stop()
