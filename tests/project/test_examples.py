"""The example programs, on small models with the inputs and outputs of the real ones."""

import io
import json
import os
import runpy
import sys
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.language_models import END, START, chat_tokens, expected_text, optimum_folder, write_folder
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
    monkeypatch.syspath_prepend(ROOT / "examples")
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


@pytest.mark.parametrize("is_piped", [False, True])
def test_boxes_are_found_in_video_and_mapped_to_the_frame(example, monkeypatch, is_piped):
    """The scores follow the red at the image's centre. The second box overlaps the first, as does another class's."""
    model = onnx_model("""yolo (float[1, 3, 32, 32] images) => (float[1, 6, 6] y)
        <int64[3] middle = {0, 16, 16}, int64[3] after = {1, 17, 17}, int64[3] axes = {1, 2, 3}, int64[1] first = {0},
         float[1, 4, 6] boxes = {8, 9, 8, 30, 0, 0, 16, 16, 16, 22, 0, 0, 8, 8, 8, 8, 1, 1, 4, 4, 4, 8, 1, 1},
         float[1, 2, 6] scores = {0.9, 0.8, 0, 0.5, 0.2, 0, 0, 0, 0.7, 0, 0, 0}> {
        pixel = Slice(images, middle, after, axes) red = Squeeze(pixel, first) lit = Mul(scores, red)
        y = Concat<axis = 1>(boxes, lit) }""")
    model.metadata_props.add(key="names", value="{0: 'cat', 1: 'dog'}")
    saved(model.SerializeToString(), "yolo.onnx")
    black, red = (bytes([y] * 128 * 64 + [u, v] * 64 * 32) for y, u, v in [(16, 128, 128), (82, 90, 240)])
    Path("video").write_bytes(black + red)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(black + red)))
    assert example("detect_in_video.py", "yolo.onnx", "-" if is_piped else "video", "--size", "128x64") == [
        "frame 1: cat 0.90 at [16, 24, 48, 40]",
        "frame 1: dog 0.70 at [16, 24, 48, 40]",
        "frame 1: cat 0.50 at [104, 40, 128, 64]",
    ]
    with pytest.raises(SystemExit, match="check --format and --size"):
        example("detect_in_video.py", "yolo.onnx", "video", "--size", "128x72")


def saved_vad():
    """The probability is the loudest sample, and halves with each silent chunk, which takes the state."""
    model = onnx_model("""vad (float[1, n] input, float[1, 1] state, int64 sr)
        => (float[1, 1] output, float[1, 1] stateN)
        <float half = {0.5}> { peak = ReduceMax(input) output = Max(peak, state) stateN = Mul(output, half) }""")
    saved(model.SerializeToString(), "vad.onnx")


def test_speech_is_found_in_a_stream(example):
    saved_vad()
    samples = np.repeat([0, 0.9, 0, 0, 0, 0, 0.9], 512)[:-256]
    lines = example("detect_voice.py", "vad.onnx", saved_sound(samples, 16000))
    assert lines == ["speech from 0.03 to 0.13 s", "speech from 0.19 to 0.21 s"]
    with pytest.raises(SystemExit):
        example("detect_voice.py", "vad.onnx", saved_sound(samples, 48000))


def whisper_folder():
    """After its prompt, the model writes the loudest mel band as a character, then its language, and ends."""
    encoder = onnx_model("""encoder (float[1, 80, 3000] input_features) => (float[1, 1, 80] last_hidden_state) {
        peaks = ReduceMax<axes = [2]>(input_features) last_hidden_state = Transpose<perm = [0, 2, 1]>(peaks) }""")
    decoder = onnx_model("""decoder (int64[1, 1] input_ids, float[1, 1, 80] encoder_hidden_states,
            float[1, 1, n, 1] "past_key_values.0.decoder.key", float[1, 1, m, 80] "past_key_values.0.encoder.key",
            bool[1] use_cache_branch)
        => (float[1, 1, 300] logits, float[1, 1, k, 1] "present.0.decoder.key",
            float[1, 1, 1, 80] "present.0.encoder.key")
        <int64[1] zero = {0}, int64[2] two = {0, 1}, int64[1] flat = {-1}, int64[1] one = {1}, int64[1] a = {65},
         int64[4] prompt = {0, 102, 0, 0}, int64[1] end = {257}, int64 size = {300}, float[2] levels = {0, 9}> {
        real = Cast<to = 1>(input_ids) row = Unsqueeze(real, two)
        "present.0.decoder.key" = Concat<axis = 2>("past_key_values.0.decoder.key", row)
        "present.0.encoder.key" = Unsqueeze(encoder_hidden_states, zero)
        heard = Concat<axis = 2>("past_key_values.0.encoder.key", "present.0.encoder.key")
        first = Gather<axis = 2>(heard, zero) bands = Reshape(first, flat) band = ArgMax(bands) letter = Add(band, a)
        seen = Reshape("present.0.decoder.key", flat) ids = Cast<to = 7>(seen) twice = Concat<axis = 0>(ids, ids)
        language = Gather(twice, one) script = Concat<axis = 0>(prompt, letter, language, end)
        count = Size(ids) next = Gather(script, count) column = Unsqueeze(next, two)
        logits = OneHot(column, size, levels) }""")
    config = {"decoder_start_token_id": START, "eos_token_id": END, "no_timestamps_token_id": 299, "max_length": 20}
    config |= {"is_multilingual": True, "lang_to_id": {"<|en|>": ord("e"), "<|fr|>": ord("f")}}
    config |= {"task_to_id": {"transcribe": 290}, "suppress_tokens": [1], "begin_suppress_tokens": [END]}
    files = {"generation_config.json": config, "preprocessor_config.json": {"feature_size": 80}}
    files |= {"onnx/encoder_model.onnx": encoder.SerializeToString()}
    return str(write_folder("whisper", files | {"onnx/decoder_model_merged.onnx": decoder.SerializeToString()}))


def test_speech_is_transcribed_window_by_window(example):
    """Of Whisper's 80 bands, number 26 peaks at 1006 Hz and number 44 at 2015 Hz."""
    times = np.arange(35 * 44100) / 44100
    tones = np.sin(2 * np.pi * times * np.where(times < 25, 1006, 2015)) * (abs(times - 25) > 0.5) * (1 + times) / 40
    with wave.open("sound.wav", "wb") as file:
        file.setparams((2, 3, 44100, 0, "NONE", ""))
        file.writeframes(np.int32(np.repeat(tones, 2) * 2**23).view(np.uint8).reshape(-1, 4)[:, :3].tobytes())
    folder, low, high = whisper_folder(), chr(65 + 26), chr(65 + 44)
    assert example("transcribe.py", folder, "sound.wav") == [f"{low}f", f"{high}f"]
    saved_sound(np.sin(2 * np.pi * 1006 * np.arange(8000) / 8000), 8000)
    assert example("transcribe.py", folder, "sound.wav", "--language", "en") == [f"{low}e"]
    with pytest.raises(SystemExit):
        example("transcribe.py", folder, "whisper/tokenizer.json")


def saved_voice(monkeypatch):
    """Its samples are its ids, and in place of espeak-ng a program takes letters for phonemes."""
    model = onnx_model("""voice (int64[1, n] input, int64[1] input_lengths, float[3] scales) => (float[1, n] output)
        <float step = {32760}> { ids = Cast<to = 1>(input) output = Div(ids, step) }""")
    config = {"audio": {"sample_rate": 22050}, "espeak": {"voice": "en"}}
    config["inference"] = {"noise_scale": 0.6, "length_scale": 1, "noise_w": 0.8}
    config["phoneme_id_map"] = {chr(code): [code] for code in range(32, 127)} | {"_": [0]}
    Path("voice.onnx.json").write_text(json.dumps(config))
    Path("espeak-ng").write_text("#!/bin/sh\nexec cat\n")
    Path("espeak-ng").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    return saved(model.SerializeToString(), "voice.onnx")


def test_each_utterance_is_heard_answered_and_spoken(example, monkeypatch):
    """A short pause does not end a turn."""
    times = np.arange(48_000) / 16000
    is_loud = (abs(times - 0.3) < 0.2) | (abs(times - 0.8) < 0.1) | (times > 2.5)
    sound = saved_sound(0.9 * is_loud * np.sin(2 * np.pi * times * np.where(times < 2, 1006, 2015)), 16000)
    saved_vad()
    models = "--vad", "vad.onnx", "--whisper", whisper_folder(), "--voice", saved_voice(monkeypatch)
    lines = example("voice_assistant.py", sound, *models, "--chat", str(optimum_folder("chat")), "--max_tokens", "4")
    heard, system = (
        [f"{chr(65 + band)}f" for band in (26, 44)],
        "s:You are a voice assistant. Answer in one short sentence.",
    )
    replies = [expected_text(chat_tokens(system, f"u:{each}"), 4) for each in heard]
    assert lines == [line for x, y in zip(heard, replies) for line in (f"heard: {x}", f"reply: {y}")]
    with wave.open("replies.wav") as file:
        spoken = np.frombuffer(file.readframes(1000), "<i2")
    assert bytes(spoken[spoken > 0].tolist()).decode() == "".join(f"^{each.strip()}.$" for each in replies)
