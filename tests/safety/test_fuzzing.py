"""A slice of what scripts/fuzz.py does at length."""

import pytest

from tests.safety import stored_files
from tests.safety.fuzzing import KINDS, Seeds, campaign


def test_a_damaged_model_ends_in_a_result_or_one_of_our_errors():
    results = list(campaign(Seeds.of_cases(step=9), range(600), every=25, seconds=10))
    assert [result for result in results if result[2].startswith("FAULT")] == []
    assert {kind for _, kind, verdict in results if verdict.startswith("ran")} == set(KINDS)
    assert {kind for _, kind, verdict in results if verdict.startswith("refused")} >= set(KINDS) - {"values"}


@pytest.mark.slow
def test_a_damaged_cache_costs_only_time_and_a_damaged_package_is_refused(tmp_path, program_cache):
    verdicts = {(kind, verdict) for _, kind, verdict in stored_files.campaign(tmp_path, program_cache, range(30))}
    assert verdicts - {("package", "ran")} == {("cache", "ran"), ("package", "refused at load")}
