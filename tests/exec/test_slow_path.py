import warnings

import pytest

from onert_py import Session
from tests.support.transforming import build, normal

MODEL, INPUTS = build("float[N,16,16] x", "r = Relu(x) y = Det(r)"), [normal(500, 16, 16)]


def warnings_of(**options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        session = Session(MODEL, **options)
        for _ in range(6):
            session.run(INPUTS)
    return [str(each.message) for each in caught]


def test_it_warns_once_with_the_operator_and_the_reason():
    (message,) = warnings_of()
    assert "Det (cpu: no Determinant kernel)" in message


@pytest.mark.parametrize("options", [{"backends": "reference"}, {"op_backends": {1: "reference"}}])
def test_it_is_silent_if_reference_was_asked_for(options):
    assert not warnings_of(**options)
