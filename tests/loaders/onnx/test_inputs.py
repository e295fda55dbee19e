"""Inputs that are given otherwise than the file declares them."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from onert_py import OptionError, Session
from onert_py.loaders import Request, load
from tests.support.onnx_text import parse, session_of
from tests.support.samples import difference


def scaled(sparse=False):
    model = parse("g (float[2] w, float[2] x) => (float[2] y) { p = Mul(x, w) y = Add(p, b) }")
    values = numpy_helper.from_array(np.float32([2, 3]), "w")
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "b"))
    if sparse:
        indices = numpy_helper.from_array(np.int64([0, 1]))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2]))
    else:
        model.graph.initializer.append(values)
    return model.SerializeToString()


@pytest.mark.parametrize("sparse", [False, True])
def test_a_default_is_a_constant_unless_it_is_named(sparse):
    assert Session(scaled(sparse)).run([[1, 1]])[0].tolist() == [3, 4]
    session = Session(scaled(sparse), extra_inputs=["w"])
    assert [info.name for info in session.inputs] == ["w", "x"]
    assert session.run([[5, 6], [1, 1]])[0].tolist() == [6, 7]


@pytest.mark.parametrize(("model", "names"), [(scaled, ["b"]), (scaled, "w"), (scaled, None), (difference, ["w"])])
def test_only_inputs_can_be_named(model, names):
    with pytest.raises(OptionError, match="extra_inputs"):
        Session(model(), extra_inputs=names)


@pytest.mark.parametrize("shapes", [{"x": (1, 2)}, {0: (1, 2)}, [(1, 2)]])
def test_nothing_is_derived_from_the_rank_of_a_scalar_that_is_resized(shapes):
    session = session_of("g (float x) => (int64[R] y) { y = Shape(x) }", input_shapes=shapes)
    assert session.run([np.zeros((1, 2), np.float32)])[0].tolist() == [1, 2]


def test_an_input_that_is_not_resized_keeps_what_follows_from_its_shape():
    text = "g (float[3] x, float[3] w) => (int64[1] a, int64[1] b) { a = Shape(x) b = Shape(w) }"
    main = load(parse(text).SerializeToString(), Request(input_shapes={"x": (5,)})).main
    assert [output.is_constant for output in main.outputs] == [False, True]
