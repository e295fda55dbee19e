from pathlib import Path

import numpy as np
import onnx
import pytest

from onert_py.tools.bench import timing
from tests.support.samples import difference, onnx_model, saved
from tests.tools.test_pacing import Clock

QUICKLY = "--bursts", 1, "--seconds", 0


def test_every_runtime_follows_the_sizes_and_inputs_agree_on_them(cli):
    graph = "g (float[n, h, w] a, float[n, h, 1] b) => (float[n, h, w] y) { y = Sub (a, b) }"
    onnx.save(onnx_model(graph), "m.onnx")
    report = cli.json("bench", "m.onnx", "--vary", "8:40:8", *QUICKLY)
    shapes = [a for a, _ in report["input_shapes"]]
    assert shapes[:2] == [[1, 8, 8], [1, 40, 40]]
    assert {extent for shape in shapes for extent in shape[1:]} == {8, 16, 24, 32, 40}
    assert any(height != width for _, height, width in shapes)
    assert [(each["name"], each["equal"]) for each in report["runtimes"]] == [("onert_py", True), ("onnxruntime", True)]


def test_a_folder_gives_its_own_sizes(cli):
    Path("data").mkdir()
    for rows in (2, 5):
        np.savez(f"data/{rows}.npz", a=np.ones((rows, 3), np.float32), b=np.zeros((rows, 3), np.float32))
    report = cli.json(
        "bench", saved(difference()), "--shape_prepare", "[0, [-1, 3], 1, [-1, 3]]", "-i", "data", *QUICKLY
    )
    assert [a for a, _ in report["input_shapes"]] == [[2, 3], [5, 3]]
    assert {"name": "litert", "equal": True}.items() <= report["runtimes"][1].items()


def test_a_turn_is_timed_in_whole_rounds(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(timing, "time", clock)
    run = timing.in_turn(lambda seconds: lambda: clock.spend(seconds), [0.001, 0.001, 0.1])
    assert timing.burst_ms([run], seconds=0.15, feeds=3) == pytest.approx(34)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--vary", "1:4"], "mark some with -1"),
        (["--vary", "4:1"], "LOW:HIGH"),
        (["--vary", "0:4"], "at least 1"),
        (["--vary", "1:4", "-i", "zeros"], "give --input a folder"),
        (["--vary", "1:999999999", "--shape_prepare", "[0, [-1, 3]]"], "lower --vary"),
    ],
)
def test_sizes_that_cannot_vary_are_refused(cli, flags, cause):
    assert cause in cli.error("bench", saved(difference()), *flags)
