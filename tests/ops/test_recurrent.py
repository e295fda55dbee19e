from dataclasses import replace

import numpy as np
import pytest

import onert_py
from onert_py.ops.numerics.gate_tables import logistic_table, tanh_table
from tests.cases import recurrent
from tests.cases.recurrent import BATCH, CELLS, DEPTH, STEPS, TANH, lstm_case, lstm_tensors, matrix, state
from tests.support.cases import assert_same, random_values
from tests.support.models import T
from tests.support.oracles import litert


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("make", [recurrent.lstm, recurrent.integer_lstm, recurrent.svdf, recurrent.rnn])
def test_reset_starts_the_sequence_again(rng, make):
    case = make(rng)
    session = onert_py.Session(case.model)
    first, second = session.run(case.inputs), session.run(case.inputs)
    assert not np.array_equal(first, second)
    session.reset()
    assert_same(session.run(case.inputs), first, 0)


@pytest.mark.parametrize("features", ["", "cifg+peephole+norm+projection_bias"])
def test_integer_lstm_stays_exact_over_a_long_stream(rng, features):
    case = recurrent.integer_lstm(rng, features)
    session, oracle = onert_py.Session(case.model), litert(case.model)
    for run in range(40):
        inputs = [random_values(rng, case.inputs[0].shape, np.int8) >> (run % 8)]
        assert_same(session.run(inputs), oracle(inputs))


def test_gate_tables_are_close_to_the_functions():
    stored = np.arange(-(2**15), 2**15)
    np.testing.assert_allclose(logistic_table()[stored] / 2**15, 1 / (1 + np.exp(-stored / 2**12)), atol=3e-4)
    for bits in range(7):
        np.testing.assert_allclose(tanh_table(bits)[stored] / 2**15, np.tanh(stored / 2 ** (15 - bits)), atol=5e-4)


@pytest.mark.parametrize(
    ("index", "tensor", "message"),
    [
        (0, T((BATCH, STEPS, DEPTH + 1)), "input weights must have the shape"),
        (0, T((BATCH + 1, STEPS, DEPTH)), "hidden state must have 36 values"),
        (0, T((DEPTH,)), "two or three axes"),
        (2, None, "weights must have the shape"),
        (3, matrix(np.random.default_rng(0), (CELLS, DEPTH + 1)), "differ in shape"),
        (13, None, "bias must have 48 values"),
        (19, None, "input 19 is missing"),
        (19, replace(state(CELLS), dtype=np.int32), "works on floats"),
    ],
)
def test_an_lstm_that_does_not_fit_together_is_refused(rng, index, tensor, message):
    inputs = [T((BATCH, STEPS, DEPTH)), *lstm_tensors(rng, "float", "", CELLS), state(CELLS), state(CELLS)]
    inputs[index] = tensor
    case = lstm_case(rng, inputs, T((BATCH, STEPS, CELLS)), False, "float", "", TANH)
    with pytest.raises(onert_py.OnertError, match=message):
        onert_py.Session(case.model).run(case.inputs)


def test_an_integer_cell_state_too_coarse_for_tanh_is_refused(rng):
    with pytest.raises(onert_py.OnertError, match="cell state needs a scale"):
        onert_py.Session(recurrent.integer_lstm(rng, cell_bits=7).model)


def test_attention_refuses_a_position_past_the_cache(rng):
    case = recurrent.circle_attention(rng, 0)
    with pytest.raises(onert_py.OnertError, match="40 is outside the"):
        onert_py.Session(case.model).run([*case.inputs[:-1], np.array([40], np.int64)])
