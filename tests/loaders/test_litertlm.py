import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from onert_py import ModelError, OnertError, Session, UnsupportedError, litert, ort
from onert_py.loaders.litertlm import Container, LlmMetadata
from onert_py.tools.cli import main
from tests.support.litertlm import (
    BLOCK,
    METADATA,
    SENTENCEPIECE,
    TFLITE,
    TOKENIZER_JSON,
    compressed,
    litertlm,
    message,
    varint,
)
from tests.support.samples import accumulator, difference, saved

X = np.float32([1, 2, 3])
SETTINGS = message(
    (1, message((2, "<s>"))),
    (2, message((1, message((1, varint(2) + varint(300)))))),
    (2, message((1, message((1, 7))))),
    (2, message((2, "<end>"))),
    (3, message((1, message((1, "Q: "), (2, "\n"))), (2, message((1, "A: "))))),
    (5, 4096),
    (7, "{{ messages }} é"),
    (99, "of a later version"),
)
SECTIONS = (METADATA, SETTINGS), (TOKENIZER_JSON, compressed('{"é": 1}')), (TFLITE, accumulator()), (77, b"later")
WHOLE = litertlm(*SECTIONS)


def test_the_sections_are_decoded():
    container = Container(WHOLE, "x")
    affixes = {"user": ("Q: ", "\n"), "model": ("A: ", "")}
    assert container.metadata() == LlmMetadata("<s>", ((2, 300), (7,), "<end>"), "{{ messages }} é", affixes, 4096)
    assert (container.tokenizer_json(), container.sentencepiece()) == ('{"é": 1}', None)
    assert container.model() == accumulator() and container.model().obj is WHOLE
    bare = Container(litertlm((SENTENCEPIECE, b"pieces")), "x")
    assert (bare.metadata(), bare.tokenizer_json(), bare.sentencepiece()) == (LlmMetadata(), None, b"pieces")


def test_a_session_runs_the_model_at_each_signature(tmp_path):
    session = Session(saved(WHOLE, tmp_path / "model.litertlm"), signature="add")
    session.run([X])
    stream = pickle.loads(pickle.dumps(session)).default_stream
    assert stream.for_signature("read").run([[2]])[0].tolist() == [2, 4, 6]
    assert session.metadata.name == ""


def test_the_litert_face_runs_the_model():
    interpreter = pickle.loads(pickle.dumps(litert.Interpreter(model_content=WHOLE)))
    assert interpreter.get_signature_runner("add")(value=X)["sum"].tolist() == [1, 2, 3]


def test_the_commands_take_the_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path = saved(litertlm((TFLITE, difference())), "model.litertlm")
    for command in (["inspect"], ["run"], ["compare"], ["pack", "-o", "packed"], ["compile", "-o", "compiled"]):
        assert not main([command[0], path, *command[1:]]), command
    assert Path("packed/model.tflite").read_bytes() == difference()


def test_of_several_models_the_one_that_decodes_is_chosen():
    content = litertlm((TFLITE, difference(), "tf_lite_embedder"), (TFLITE, accumulator(), "TF_LITE_PREFILL_DECODE"))
    assert Session(content).signatures == ["add", "read"]
    assert Container(content, "x").model("tf_lite_embedder") == difference()


@pytest.mark.parametrize(
    ("content", "error", "words"),
    [
        (litertlm(*SECTIONS, major=2), UnsupportedError, "version 2.5.0.*upgrade onert_py"),
        (WHOLE[:20], ModelError, "header.*truncated or damaged"),
        (WHOLE[:60], ModelError, "header.*truncated or damaged"),
        (WHOLE[:-1], ModelError, "is truncated.*download"),
        (litertlm((METADATA, SETTINGS)), ModelError, "no tflite model"),
        (litertlm((TFLITE, b"something else")), ModelError, "model in .* damaged"),
        (litertlm((TFLITE, difference(), "tf_lite_aux"), (TFLITE, difference())), UnsupportedError, "aux, untyped; ex"),
    ],
    ids=["newer", "prefix", "header", "section", "no model", "not tflite", "several"],
)
def test_a_bad_file_is_refused(content, error, words):
    with pytest.raises(error, match=words):
        Session(content)
    with pytest.raises(ValueError, match=words):
        litert.Interpreter(model_content=content)


@pytest.mark.parametrize("stored", [b"", compressed("text")[:-1], b"\xff" * 8 + compressed("text")[8:]])
def test_a_damaged_tokenizer_is_refused(stored):
    with pytest.raises(ModelError, match=r"tokenizer in x .* damaged"):
        Container(litertlm((TOKENIZER_JSON, stored)), "x").tokenizer_json()


@pytest.mark.parametrize("stored", [SETTINGS[:-1], b"\x80", b"\x0f", message((7, 1)), message((7, b"\xff"))])
def test_damaged_metadata_is_refused(stored):
    with pytest.raises(ModelError, match=r"metadata in x .* damaged"):
        Container(litertlm((METADATA, stored)), "x").metadata()


def test_any_changed_byte_gives_a_result_or_an_error_of_ours():
    opened = 0
    for at in (*range(400), *range(BLOCK, BLOCK + len(SETTINGS))):
        for byte in (0, 0x7F, 0xFF):
            with suppress(OnertError):
                container = Container(WHOLE[:at] + bytes([byte]) + WHOLE[at + 1 :], "x")
                container.model(), container.tokenizer_json(), container.metadata()
                opened += 1
    assert opened


@pytest.mark.parametrize(
    "opener",
    [
        Session,
        ort.InferenceSession,
        lambda model: litert.Interpreter(**{"model_content" if isinstance(model, bytes) else "model_path": model}),
    ],
)
def test_gguf_is_refused_by_name(opener, tmp_path):
    content = b"GGUF\3\0\0\0" + bytes(64)
    for model in (content, str(saved(content, tmp_path / "model.bin"))):
        with pytest.raises(OnertError, match=r"is a GGUF file.*optimum or litert-torch"):
            opener(model)
