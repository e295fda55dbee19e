import numpy as np
import pytest

from onert_py import ExecutionError, ModelError, OnertError, OptionError, Session, UnsupportedError
from onert_py.loaders import load
from onert_py.loaders.tflite import reader
from tests.cases.control import accumulator, branch, doubled, handle, repeat, subgraph
from tests.support.graphs import apply, floats, ops_of
from tests.support.models import ModelBuilder, T, const


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_state_persists_until_reset_and_outputs_do_not_follow_it(backend):
    session = Session(accumulator(), backend)
    runs = [session.run([floats(1, 2)]), session.profile([floats(1, 2)]).outputs, session.run([floats(1, 2)])]
    session.reset()
    runs.append(session.run([floats(1, 2)]))
    assert np.array(runs)[:, :, 0].tolist() == [[10, 11], [11, 12], [12, 13], [10, 11]]
    assert len(session._loaded.entry.executor.steps) == 1


def test_a_variable_tensor_starts_at_its_zero_point_and_any_op_can_use_it():
    builder = ModelBuilder()
    x, state = builder.input((1,), np.int8, 1.0, 5), T((1,), np.int8, 1.0, 5, variable=True)
    total = builder.add("ADD", [x, state], T((1,), np.int8, 1.0, 5))
    builder.add("RESHAPE", [total, const([1])], state)
    session = Session(builder.build(state))
    assert [session.run([[7]])[0].item() for _ in range(3)] == [7, 9, 11]
    session.reset()
    assert session.run([[7]])[0].item() == 7


def test_loop_shapes_follow_each_run():
    builder = ModelBuilder()
    passes, x = builder.input((), np.int32), builder.input((1,), dynamic=(0,))
    session = Session(builder.build(*repeat(builder, builder, passes, [x], doubled)))
    x = floats(1, 2)
    for count, signs in [(1, [1, -1]), (2, [1, -1, -1, 1]), (0, [1]), (1, [1, -1])]:
        (result,) = session.run([count, x])
        np.testing.assert_array_equal(result, np.outer(signs, x).ravel())
        assert not np.shares_memory(result, x)


def test_a_call_is_inlined_and_keeps_the_callers_index():
    builder = ModelBuilder(circle=True)
    x = apply(builder, "NEG", builder.input((2,)))
    index = subgraph(builder, [x], lambda graph, x: [apply(graph, "SQUARE", apply(graph, "ADD", x, const(1.0)))])
    session = Session(builder.build(apply(builder, "CALL", x, options="CallOptions", subgraph=index)), "reference")
    assert session.run([[3, 5]])[0].tolist() == [4, 16]
    assert {placed.origin for placed in session.placement()[1:]} == {(1,)}


def calls(targets):
    """Graph n calls each of targets[n]."""
    builder = ModelBuilder()
    for graph, indices in zip([builder, *(builder.subgraph()[0] for _ in targets[1:])], targets):
        x = graph.input((1,))
        for index in indices:
            x = apply(graph, "CALL", x, options="CallOptions", subgraph=index)
        graph.outputs = [x]
    return builder.build()


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([[1], [2], [1]], "call themselves"),
        ([[7]], "does not exist"),
        ([[n + 1] for n in range(70)] + [[]], "nested more than"),
        ([[n + 1, n + 1] for n in range(40)] + [[]], "expand to more than"),
    ],
)
def test_calls_without_end_are_refused(targets, message, monkeypatch):
    monkeypatch.setattr(reader, "MAX_REREAD_OPERATORS", 500)
    with pytest.raises(ModelError, match=message):
        Session(calls(targets))


def test_subgraphs_that_do_not_fit_their_caller_are_refused():
    builder = ModelBuilder()
    chooser, x = builder.input((1,), np.bool_), builder.input((2,))
    y = branch(builder, builder, chooser, [x], lambda g, x: [x], lambda g, x: [const([1])])
    with pytest.raises(ModelError, match=r"outputs of its else branch must be \[float32\], not \[int32\]"):
        Session(builder.build(y))


def test_a_condition_must_be_one_value():
    builder = ModelBuilder()
    chooser, x = builder.input((2,), np.bool_), builder.input((2,))
    session = Session(builder.build(branch(builder, builder, chooser, [x], doubled, doubled)))
    with pytest.raises(ExecutionError, match=r"If \(operator 0\): the condition must be one value"):
        session.run([[True, False], [1, 2]])


def test_unsupported_operators_in_subgraphs_are_listed_too():
    builder = ModelBuilder()
    (y,) = repeat(builder, builder, const(2), [builder.input((2,))], lambda graph, x: [apply(graph, "Inner", x)])
    with pytest.raises(UnsupportedError, match="Inner, Outer"):
        Session(builder.build(apply(builder, "Outer", y)))


def test_a_variable_keeps_its_shape():
    builder = ModelBuilder()
    for value in (builder.input((2, 3)), builder.input((3, 2))):
        builder.add("ASSIGN_VARIABLE", [handle(builder, "v"), value], [])
    with pytest.raises(UnsupportedError, match="a variable that changes its shape"):
        Session(builder.build(value))


def with_signatures():
    builder = ModelBuilder()
    x = builder.input((2,), name="main_x")
    builder.outputs = [apply(builder, "NEG", x)]
    second, _ = builder.subgraph()
    a, b = second.input((2,)), second.input((2,))
    second.outputs = [apply(second, "SUB", a, b), a]
    third, _ = builder.subgraph()
    third.outputs = [apply(third, "FlexTrain", third.input((2,)))]
    builder.signatures = {
        "negate": (builder, {"x": x}, {"y": builder.outputs[0]}),
        "subtract": (second, {"less": b, "whole": a}, {"echo": a, "rest": second.outputs[0]}),
        "train": (third, {"x": third.inputs[0]}, {"y": third.outputs[0]}),
    }
    return builder.build()


def test_a_signature_gives_its_graph_and_names():
    default, chosen = Session(with_signatures()), Session(with_signatures(), signature="subtract")
    assert (default.signatures, default.inputs[0].name, ops_of(default)) == (
        ["negate", "subtract", "train"],
        "main_x",
        ["Neg"],
    )
    assert [info.name for info in chosen.inputs + chosen.outputs] == ["whole", "less", "rest", "echo"]
    assert np.array(chosen.run({"less": [1, 2], "whole": [5, 5]})).tolist() == [[4, 3], [5, 5]]
    assert load(with_signatures()).signatures["subtract"].input_names == ("whole", "less")


def test_bad_signatures():
    with pytest.raises(OptionError, match="no signature named 'add'; choose from negate, subtract, train"):
        Session(with_signatures(), signature="add")
    with pytest.raises(UnsupportedError, match="FlexTrain"):
        Session(with_signatures(), signature="train")


@pytest.mark.parametrize("model", [accumulator(), with_signatures()], ids=["variables", "signatures"])
def test_a_truncated_or_damaged_file_gives_one_of_our_errors(model):
    rng = np.random.default_rng(0)
    refused = 0
    for attempt in range(300):
        damaged = bytearray(model[: rng.integers(len(model))] if attempt % 3 == 0 else model)
        for at in rng.integers(len(damaged), size=2) if damaged else ():
            damaged[at] = rng.choice([0, 1, 2, 127, 255])
        try:
            Session(bytes(damaged), "reference")
        except OnertError:
            refused += 1
    assert refused > 100
