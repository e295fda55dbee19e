"""A slice of what scripts/fuzz.py does at length."""

from tests.safety.fuzzing import KINDS, Seeds, campaign


def test_a_damaged_model_ends_in_a_result_or_one_of_our_errors():
    results = list(campaign(Seeds.of_cases(step=9), range(600), every=25, seconds=10))
    assert [result for result in results if result[2].startswith("FAULT")] == []
    assert {kind for _, kind, verdict in results if verdict.startswith("ran")} == set(KINDS)
    assert {kind for _, kind, verdict in results if verdict.startswith("refused")} >= set(KINDS) - {"values"}
