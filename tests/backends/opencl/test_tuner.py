import json
from dataclasses import replace

import pytest

from onert_py.tools.cli import main
from tests.backends.opencl.networks import Network, assert_matches_reference

tuner = pytest.importorskip("onert_py.backends.opencl.tuner")
tables = pytest.importorskip("onert_py.backends.opencl.table")
KEY = "Conv2D stride [1, 1] dilation [1, 1] float32[1, 5, 9, 12] float32[43, 1, 1, 12] float32[43] float32[1, 5, 9, 43]"


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    network = Network()
    case = network.case(network.conv(network.image(1, 5, 9, 12), 43))
    (tmp_path / "model.tflite").write_bytes(case.model)
    return case


@pytest.fixture
def tune(case, capsys, monkeypatch):
    """With two choices that need no new program, and a clock by which `fast` sharers win."""

    def tune(*arguments, fast=64):
        sharers, launcher = {}, tuner.Bench.launcher

        def noted(bench, tuning):
            made = launcher(bench, tuning)
            sharers[made] = tuning.sharers
            return made

        with monkeypatch.context() as patch:
            patch.setattr(tuner, "choices", lambda abilities: {"sharers": (1, 64)})
            patch.setattr(tuner.Bench, "launcher", noted)
            patch.setattr(tuner.Bench, "seconds", lambda bench, made, repeats: 1 if sharers[made] == fast else 2)
            assert main(["tune", "model.tflite", "--json", *arguments]) == 0
        return json.loads(capsys.readouterr().out)

    return tune


def test_the_winner_is_kept_and_used(case, tune, device, monkeypatch):
    report = tune()
    assert [(layer["layer"], layer["changes"]) for layer in report["layers"]] == [(KEY, {"sharers": 64})]
    assert report["is_complete"]
    used, tuning_of = [], tables.TuningTable.tuning_of
    monkeypatch.setattr(tables.TuningTable, "tuning_of", lambda *given: used.append(tuning_of(*given)) or used[-1])
    assert_matches_reference(case)
    assert used == [replace(device.tuning, sharers=64)]


def test_a_faster_variant_with_another_result_is_rejected(tune, monkeypatch):
    results, calls = tuner.Bench.results, iter([0, 1, 1])
    monkeypatch.setattr(tuner.Bench, "results", lambda *given: [x + next(calls) for x in results(*given)])
    (layer,) = tune()["layers"]
    assert (layer["changes"], layer["tried"], layer["rejected"]) == ({}, 1, 1)


def test_a_second_tuning_starts_from_the_first_even_without_time(tune):
    assert not tune("--seconds", "0")["is_complete"]
    tune()
    assert tune("--seconds", "0")["layers"][0]["changes"] == {"sharers": 64}


def test_a_table_of_version_1_opens_as_an_editor_saves_it(case, device):
    path = tables.TuningTable(device).path
    path.parent.mkdir(parents=True)
    content = {"version": 1, "device": device.identity, "layers": {KEY: {"tile": [4, 2], "sharers": 64.0}}}
    path.write_text(json.dumps(content, indent=2).replace("\n", "\r\n"), "utf-8-sig")
    assert repr(tables.TuningTable(device).entries) == repr({KEY: replace(device.tuning, tile=(4, 2), sharers=64)})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"version": 2}, "not a tuning table of version 1"),
        ({"device": "another"}, "made on another device or driver"),
        ({"layers": [1]}, "no table of layers"),
        ({"layers": {KEY: {"lanes": "4 -Dy=x"}}}, "'lanes' cannot be"),
        ({"layers": {KEY: {"colour": {}}}}, "'colour' cannot be"),
    ],
)
def test_a_table_that_does_not_fit_is_ignored_with_a_warning(case, device, damage, cause):
    path = tables.TuningTable(device).path
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"version": 1, "device": device.identity, "layers": {}} | damage))
    with pytest.warns(UserWarning, match=cause):
        assert_matches_reference(case, strict=True)


def test_what_cannot_be_tuned_is_refused(case, capsys, monkeypatch, tmp_path):
    assert main(["tune", "model.tflite", "--backends", "reference"]) == 2
    assert "no layer of this model runs on opencl" in capsys.readouterr().err
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path / "model.tflite"))
    assert main(["tune", "model.tflite"]) == 2
    assert "set ONERT_PY_CACHE to a writable folder" in capsys.readouterr().err
