"""Finding the model, the tokenizer and the settings."""

import io
import json
import sys

import pytest

from onert_py import ModelError, OnertError, OptionError
from onert_py.text import TextGenerator
from onert_py.text.streaming import Detokenizer
from onert_py.text.tokenizer import SentencePieceTokenizer
from tests.support.language_models import (
    END,
    START,
    TEMPLATE,
    chat_tokens,
    expected_text,
    onnx_decoder,
    onnxruntime_greedy,
    optimum_folder,
    signature_decoder,
    tokenizer_json,
    write_folder,
)
from tests.support.litertlm import METADATA, SENTENCEPIECE, TFLITE, TOKENIZER_JSON, compressed, litertlm, message
from tests.support.samples import echo, onnx_model

HELLO = chat_tokens("u:hello")


def reply(model, count=6, **arguments):
    return "".join(TextGenerator(model, backends="reference", **arguments).generate("hello", max_tokens=count))


def test_files_as_windows_saves_them(tmp_path):
    folder = optimum_folder(tmp_path, {"chat_template.jinja": TEMPLATE + "\n"})
    for file in [*folder.glob("*.json"), folder / "chat_template.jinja"]:
        file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    assert reply(folder) == expected_text(HELLO, 6)


def test_a_model_in_the_onnx_folder_with_named_templates_and_a_truncating_tokenizer(tmp_path):
    templates = [{"name": "tool_use", "template": "no"}, {"name": "default", "template": TEMPLATE}]
    truncation = {"max_length": 3, "strategy": "LongestFirst", "direction": "Right", "stride": 0}
    files = {
        "onnx/model_q4.onnx": onnx_decoder(),
        "tokenizer.json": tokenizer_json(truncation=truncation),
        "tokenizer_config.json": {"chat_template": templates},
        "special_tokens_map.json": {"bos_token": "<s>", "eos_token": "</s>"},
    }
    write_folder(tmp_path, files)
    assert reply(tmp_path) == reply(tmp_path / "onnx/model_q4.onnx") == expected_text(HELLO, 6)


def test_a_tokenizer_from_elsewhere_brings_its_template(tmp_path):
    (model := tmp_path / "model.onnx").write_bytes(onnx_decoder())
    other = write_folder(tmp_path / "other", {})
    assert reply(model, tokenizer=other) == reply(model, tokenizer=other / "tokenizer.json") == expected_text(HELLO, 6)


def test_without_a_template_the_prompt_is_continued(tmp_path):
    folder = optimum_folder(tmp_path, {"tokenizer_config.json": None})
    assert reply(folder) == expected_text(b"hello", 6)
    with pytest.raises(OptionError, match="no chat template"):
        reply(folder, system="be brief")


def container(tmp_path, *metadata, tokenizer=None):
    tokenizer = tokenizer or (TOKENIZER_JSON, compressed(tokenizer_json()))
    content = litertlm((METADATA, message(*metadata)), tokenizer, (TFLITE, signature_decoder()))
    (path := tmp_path / "model.litertlm").write_bytes(content)
    return path


def test_a_litertlm_with_a_jinja_template(tmp_path):
    start, stop = (1, message((2, "<s>"))), (2, message((1, message((1, END)))))
    model = container(tmp_path, start, stop, (7, TEMPLATE), (5, 20))
    assert reply(model, None) == expected_text(HELLO, 20 - len(HELLO))


def test_a_litertlm_with_affixes_and_a_stop_string(tmp_path):
    whole = expected_text([START, *b"Q:be brief;Q:hello;A:"], 12)
    affixes = message((1, message((1, "Q:"), (2, ";"))), (2, message((1, "A:"), (2, "."))))
    stops = [(2, message((2, text))) for text in (whole[8:11], whole[7:11], "</s>\n")]
    model = container(tmp_path, (1, message((1, message((1, START))))), (3, affixes), *stops)
    assert reply(tmp_path, 12, system="be brief") == whole[: whole.index(whole[8:11])]
    with pytest.raises(OptionError, match="holds 64 tokens"):
        reply(model, context_length=65)


@pytest.fixture(scope="module")
def pieces():
    """A SentencePiece model whose tokens fit the tiny model."""
    sentencepiece, file = pytest.importorskip("sentencepiece"), io.BytesIO()
    options = {"vocab_size": 264, "byte_fallback": True, "model_type": "bpe", "minloglevel": 3}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(["a b ab"]), model_writer=file, **options)
    return file.getvalue(), sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())


def test_sentencepiece_streams_spaces_and_whole_characters(pieces):
    tokenizer = SentencePieceTokenizer(pieces[0], "test")
    assert tokenizer.encode("a</s>", add_special_tokens=True) == [1, *pieces[1].encode("a"), 2]
    detokenizer = Detokenizer(tokenizer, tokenizer.encode("é"))
    texts = [detokenizer.add(token) for token in tokenizer.encode("ab 한 a</s>b")]
    assert "".join(texts) == " ab 한 a b" and "한" in texts


def test_a_litertlm_with_sentencepiece(tmp_path, pieces):
    model = container(tmp_path, (1, message((2, "<s>"))), tokenizer=(SENTENCEPIECE, pieces[0]))
    assert reply(model) == pieces[1].decode(onnxruntime_greedy([1, *pieces[1].encode("hello")], 6))


NO_CACHE = "m (int64[1, n] input_ids) => (float[1, n] logits) { logits = Cast<to = 1>(input_ids) }"
WORDS = {"type": "WordLevel", "vocab": {"?": 900}, "unk_token": "?"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"tokenizer.json": None}, "has no tokenizer; put its tokenizer.json beside it"),
        ({"tokenizer.json": "{}"}, "not a valid tokenizer.json"),
        (
            {"tokenizer.json": tokenizer_json(model=WORDS, added_tokens=[], pre_tokenizer=None, decoder=None)},
            "the model knows only 264",
        ),
        ({"config.json": "{"}, "config.json is not JSON"),
        ({"config.json": "[]"}, "config.json has no valid"),
        ({"config.json": json.dumps({}).encode("utf-16")}, "config.json is not UTF-8"),
        ({"config.json": {"max_position_embeddings": 0}}, "no valid max_position_embeddings"),
        ({"generation_config.json": {"eos_token_id": "2"}}, "no valid eos_token_id"),
        ({"tokenizer_config.json": {"chat_template": 3}}, "no valid chat_template"),
        ({"genai_config.json": {"model": {}}}, "no valid model.decoder.filename"),
        ({"model.onnx": None, "model.safetensors": b""}, "holds no .onnx.*export its weights"),
        ({"model.onnx": None, "a.onnx": b"", "b.onnx": b""}, "several models; name one of .*a.onnx, .*b.onnx"),
        ({"model.onnx": None, "tokenizer.json": None, "m.gguf": b"GGUF\3\0\0\0"}, "m.gguf is a GGUF file"),
        ({"model.onnx": None, "model.tflite": echo((1, 2))}, "no signature named 'decode'"),
        ({"model.onnx": onnx_model(NO_CACHE).SerializeToString()}, "text-generation-with-past"),
        ({"model.onnx": onnx_decoder(extra_input="float[1] pixels")}, "the input 'pixels'"),
    ],
)
def test_a_folder_that_cannot_work_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(OnertError, match=cause):
        reply(optimum_folder(tmp_path, files))


@pytest.mark.parametrize("package", ["tokenizers", "jinja2"])
def test_a_missing_package_is_named(tmp_path, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ModelError, match=f"pip install {package}"):
        reply(optimum_folder(tmp_path))
