"""The calls that libraries make besides run(). Each script runs on ONNX Runtime and on our face."""

import copy
import queue

import numpy as np
import onnxruntime
import pytest

from onert_py import OnertError, ort
from tests.support.onnx_text import parse

MODEL = parse("g (float[N] x, float[N] w) => (float[N] y, float[N] z) { y = Mul(x, w) z = Neg(x) }").SerializeToString()
X = np.float32([1, 2])


def values(module):
    array = X.copy()
    made = [
        module.OrtValue.ortvalue_from_numpy(array),
        module.OrtValue.ortvalue_from_numpy(np.arange(6).reshape(2, 3).T, "cpu", 0),
        module.OrtValue.ortvalue_from_numpy(np.array(True)),
        module.OrtValue.ortvalue_from_numpy_with_onnx_type(np.uint16([15360]), 10),
        module.OrtValue.from_dlpack(X.copy()),
    ]
    made[0].update_inplace(-X)
    yield array.tolist(), made[0].data_ptr() == array.ctypes.data, np.from_dlpack(made[0]).tolist()
    for value in made:
        yield np.asarray(value).tolist(), value.numpy().dtype
    made += [module.OrtValue.ortvalue_from_shape_and_type([2, 3], kind) for kind in (np.int8, 7)]
    for value in made:
        yield value.shape(), value.data_type(), value.element_type(), value.tensor_size_in_bytes(), value.device_name()
        yield value.has_value(), value.is_tensor(), value.is_sparse_tensor(), value.is_tensor_sequence()


def runs_on_values(module):
    session, x = module.InferenceSession(MODEL), module.OrtValue.ortvalue_from_numpy(X)
    z, y = session.run_with_ort_values(["z", "y"], {"x": x, "w": x})
    yield z.numpy().tolist(), y.numpy().tolist(), session.run(["y"], {"x": y, "w": X})[0].tolist()


def bound_arrays(module):
    session, x, y = module.InferenceSession(MODEL), X.copy(), np.zeros(2, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_input("w", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, 1, y.shape, y.ctypes.data)
    yield binding.get_outputs()[0].has_value()
    held = []
    for _ in range(2):
        binding.synchronize_inputs()
        session.run_with_iobinding(binding, module.RunOptions())
        binding.synchronize_outputs()
        held += binding.get_outputs()
        yield y.tolist(), [each.tolist() for each in binding.copy_outputs_to_cpu()], held[0].numpy().tolist()
        x += 1


def state_handed_on(module):
    """As decoders do with their caches."""
    session, state = module.InferenceSession(MODEL), module.OrtValue.ortvalue_from_numpy(X)
    binding = module.IOBinding(session)
    for _ in range(3):
        binding.clear_binding_inputs()
        binding.clear_binding_outputs()
        binding.bind_ortvalue_input("x", state)
        binding.bind_cpu_input("w", X)
        binding.bind_ortvalue_output("y", module.OrtValue.ortvalue_from_shape_and_type([2], np.float32))
        session.run_with_iobinding(binding)
        (state,) = binding.get_outputs()
        yield state.numpy().tolist()


def callbacks(module):
    options, reports = module.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2  # ONNX Runtime needs a pool for this
    session = module.InferenceSession(MODEL, options)
    for names in (None, ["z"], ["absent"]):
        session.run_async(names, {"x": X, "w": X}, lambda *report: reports.put(report), names)
        outputs, user_data, error = reports.get(timeout=60)
        yield [each.tolist() for each in outputs], user_data, "absent" in error, bool(error)


def run_options(module):
    """fastembed has the arenas shrunk."""
    options, key = module.RunOptions(), "memory.enable_memory_arena_shrinkage"
    options.add_run_config_entry(key, "cpu:0")
    yield (
        options.get_run_config_entry(key),
        [getattr(options, x) for x in ort.RunOptions.__annotations__ if x[0] != "_"],
    )
    yield module.InferenceSession(MODEL).run(["z"], {"x": X, "w": X}, options)[0].tolist()


def private_members(module):
    """insightface reads some of these."""
    session = module.InferenceSession(MODEL, providers=["CPUExecutionProvider"], provider_options=None)
    session.disable_fallback()
    yield session._providers, session._provider_options, session._fallback_providers, session._enable_fallback
    yield session._model_path, session._model_bytes, session._sess_options.intra_op_num_threads
    yield [each.name for each in (*session._inputs_meta, *session._outputs_meta)], session._model_meta.graph_name


@pytest.mark.parametrize(
    "script", [values, runs_on_values, bound_arrays, state_handed_on, callbacks, run_options, private_members]
)
def test_a_script_sees_what_it_sees_on_onnxruntime(script):
    assert list(script(ort)) == list(script(onnxruntime))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("session.run_with_iobinding(binding)", "no output is bound"),
        ("binding.bind_cpu_input('q', x)", "no input 'q'"),
        ("binding.bind_cpu_input('x', [1.0])", "not from list"),
        ("binding.bind_ortvalue_input('x', x)", "takes an OrtValue"),
        ("binding.bind_input('x', 'cpu', 0, 1, [2], 0)", "takes an address"),
        ("binding.bind_input('x', 'cpu', 0, 99, [2], x.ctypes.data)", "neither a type"),
        ("binding.bind_output('y', 'cuda')", "not of 'cuda'"),
        ("binding.bind_output('y', buffer_ptr=x.ctypes.data)", "needs its element_type"),
        ("binding.bind_output('y'), binding.copy_outputs_to_cpu()", "until a run"),
        ("binding.bind_output('q'), session.run_with_iobinding(binding)", "no output 'q'"),
        ("binding.bind_ortvalue_output('y', value(x[:1])), session.run_with_iobinding(binding)", "came out as"),
        ("value(x).update_inplace(x[:1])", "cannot take"),
        ("value(x.astype(str))", "no tensors of"),
        ("ort.OrtValue.ortvalue_from_shape_and_type([-1], 1)", "a shape is"),
        ("ort.RunOptions().get_run_config_entry('a')", "no entry"),
        ("session.run(None, {'x': x, 'w': x}, ort.RunOptions(terminate=True))", "cancelled"),
        ("session.run(None, [x, x])", "a feed is a dict"),
        ("session.run_async(None, {'x': x}, print, None)", "input 'w'"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    for name in ("x", "w"):
        binding.bind_cpu_input(name, X)
    names = {
        "ort": ort,
        "session": session,
        "binding": binding,
        "x": X.copy(),
        "value": ort.OrtValue.ortvalue_from_numpy,
    }
    with pytest.raises(OnertError, match=message):
        eval(mistake, names)


def test_a_subclass_may_copy_itself_by_its_arguments():
    """As insightface's does."""

    class Pickable(ort.InferenceSession):
        def __getstate__(self):
            return self._model_bytes, [self.get_provider_options()[name] for name in self.get_providers()]

        def __setstate__(self, state):
            self.__init__(state[0], providers=ort.get_available_providers(), provider_options=state[1])

    assert copy.deepcopy(Pickable(MODEL)).run(["y"], {"x": X, "w": X})[0].tolist() == [1, 4]
