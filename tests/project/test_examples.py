"""The example programs, on small models with the inputs and outputs of the real ones."""

import runpy
import sys

import numpy as np
import pytest
from PIL import Image

from tests.support.metadata import VALUE_LABELS, tensor, with_metadata
from tests.support.models import ModelBuilder, T, const
from tests.support.samples import ROOT, onnx_model, saved, saved_sound


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)], ids=["tensorflow 1", "tensorflow 2"])
def test_boxes_are_drawn_with_their_labels(example, order):
    """The scores are the scaled red, green and blue of the photo."""
    model = ModelBuilder()
    scores = model.add("RESHAPE", [model.input((1, 1, 1, 3)), const([1, 3])], T((1, 3)))
    outputs = [const([[[0.25, 0.5, 0.75, 1.2]] * 3]), const([[1.0, 0, 0]]), scores, const([2.0])]
    about = [tensor(), tensor(labels="l.txt", kind=VALUE_LABELS), tensor(), tensor()]
    content = model.build(*(outputs[at] for at in order))
    saved(with_metadata(content, [tensor(mean=[50], std=[200])], [about[at] for at in order], {"l.txt": "cat\ndog"}))
    Image.new("RGB", (200, 100), (200, 100, 250)).save("photo.png")
    assert example("detect_objects.py", "model.tflite", "photo.png", "out.png") == ["dog 0.75 at [100, 25, 200, 75]"]
    assert [Image.open("out.png").getpixel((x, 60)) for x in (99, 100)] == [(200, 100, 250), (255, 0, 0)]


def test_speech_is_found_in_a_stream(example):
    """The probability is the loudest sample, and halves with each silent chunk, which takes the state."""
    model = onnx_model("""vad (float[1, n] input, float[1, 1] state, int64 sr)
        => (float[1, 1] output, float[1, 1] stateN)
        <float half = {0.5}> { peak = ReduceMax(input) output = Max(peak, state) stateN = Mul(output, half) }""")
    saved(model.SerializeToString(), "vad.onnx")
    samples = np.repeat([0, 0.9, 0, 0, 0, 0, 0.9], 512)[:-256]
    lines = example("detect_voice.py", "vad.onnx", saved_sound(samples, 16000))
    assert lines == ["speech from 0.03 to 0.13 s", "speech from 0.19 to 0.21 s"]
    with pytest.raises(SystemExit):
        example("detect_voice.py", "vad.onnx", saved_sound(samples, 48000))
