"""Short ways to write the models that the runtime's own tests use."""

import numpy as np

from tests.support.models import ModelBuilder, T


def floats(*values):
    return np.array(values, np.float32)


def apply(graph, code, *inputs, options=None, **fields):
    """Add an operator whose output is declared like its first input, and return that output."""
    x = inputs[0]
    return graph.add(code, list(inputs), T(x.shape, x.dtype, dynamic=x.dynamic), options, **fields)


def chain(*codes, shape=(2, 3), **fields):
    """Unary operators, one after another, from the input 'x' to the output 'y'."""
    builder = ModelBuilder()
    x = builder.input(shape, name="x", **fields)
    for code in codes:
        x = apply(builder, code, x)
    x.name = "y"
    return builder.build(x)


def ops_of(session):
    return [placed.op for placed in session.placement()]


def backends_of(session):
    """Where each operator runs, leaving out the permutes."""
    return [placed.backend for placed in session.placement() if placed.op != "Permute"]


def execution_of(session):
    return session.default_stream._open().execution
