"""A slice of `python -m scripts.fuzz FIRST COUNT --backend opencl`."""

import pytest

from tests.safety.fuzzing import Seeds, campaign
from tests.support.depth import IS_THOROUGH, how_many


@pytest.mark.skipif(not IS_THOROUGH, reason="most of them build a program")
def test_a_damaged_model_ends_as_it_does_on_reference():
    results = list(campaign(Seeds.of_cases(step=9), range(how_many(0, 240)), every=1, seconds=20, backend="opencl"))
    assert [result for result in results if result[2].startswith("FAULT")] == []
    assert "ran, and opencl agrees" in {verdict for *_, verdict in results}
