"""One model across opencl, cpu and reference."""

import numpy as np
import pytest

from onert_py import Session
from onert_py.options import EXECUTORS
from tests.exec.test_executors import random_model
from tests.support.cases import assert_same
from tests.support.depth import how_many


@pytest.mark.filterwarnings("ignore:these")
@pytest.mark.parametrize("seed", range(how_many(3, 90)))
def test_random_graphs_under_random_placements_match_reference(seed):
    rng = np.random.default_rng(seed)
    model, count = random_model(rng)
    pins = {index: rng.choice(["cpu", "reference"]) for index in range(count) if rng.random() < 0.4}
    session = Session(model, "opencl;cpu", op_backends=pins, executor=EXECUTORS[seed % 3])
    reference = Session(model, "reference")
    for batch in (1, 5, 1, 40, 5):
        inputs = list(rng.standard_normal((2, batch, 8), np.float32))
        outputs = session.profile(inputs).outputs if rng.random() < 0.2 else session.run(inputs)
        assert_same(outputs, reference.run(inputs), tolerance=1e-4)
