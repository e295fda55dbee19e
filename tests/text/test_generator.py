"""Greedy text from each kind of export, against ONNX Runtime and LiteRT."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from onert_py import InputError, OnertError, OptionError, Stream
from onert_py.text import TextGenerator
from tests.support.language_models import (
    CONTEXT,
    END,
    LETTERS,
    START,
    chat_tokens,
    expected_text,
    genai_folder,
    onnxruntime_greedy,
    optimum_folder,
    signature_decoder,
    write_folder,
)
from tests.support.samples import ROOT


def reply(generator, prompt, count=10, **options):
    return "".join(generator.generate(prompt, max_tokens=count, **options))


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return TextGenerator(optimum_folder(tmp_path_factory.mktemp("optimum")))


@pytest.fixture
def generator(loaded):
    loaded.reset()
    return loaded


@pytest.fixture
def runs(monkeypatch):
    """The number of tokens and the outputs of each run."""
    seen, run_only = [], Stream.run_only

    def noted(stream, inputs, outputs):
        names = [info.name for info in stream.inputs]
        seen.append((inputs[names.index("tokens" if "tokens" in names else "input_ids")].size, list(outputs)))
        return run_only(stream, inputs, outputs)

    monkeypatch.setattr(Stream, "run_only", noted)
    return seen


def test_a_chat_keeps_its_cache(generator):
    first = reply(generator, "hello")
    assert first == expected_text(chat_tokens("u:hello"), 10)
    second = reply(generator, "and then?")
    assert second == expected_text(chat_tokens("u:hello", f"a:{first}", "u:and then?"), 10)
    assert generator.statistics.cached_tokens == len(chat_tokens("u:hello")) + 9
    assert [message["content"] for message in generator.messages] == ["hello", first, "and then?", second]
    generator.reset()
    assert (reply(generator, "hello"), generator.statistics.cached_tokens) == (first, 0)


def test_a_long_prompt_is_prefilled_in_chunks_without_logits(generator, runs):
    prompt = "the quick brown fox " * 15
    assert reply(generator, prompt, 2, raw=True) == expected_text(prompt.encode(), 2)
    assert runs == [(256, []), (43, []), (1, ["logits"]), (1, ["logits"])]
    assert generator.messages == []


@pytest.mark.parametrize(
    ("options", "cached"),
    [({}, 4), ({"cache": "float16"}, 4), ({"branch": True}, 4), ({"recurrent": True}, 0)],
    ids=["plain", "float16", "merged", "recurrent"],
)
def test_the_cache_is_cut_back_to_what_a_prompt_shares(tmp_path, options, cached):
    generator = TextGenerator(optimum_folder(tmp_path, **options), backends="reference")
    for prompt in ("x", "one two three", "one more thing"):
        assert reply(generator, prompt, raw=True) == expected_text(prompt.encode(), 10, **options)
    assert generator.statistics.cached_tokens == cached


def test_a_genai_folder_is_read_by_its_config(tmp_path):
    generator = TextGenerator(genai_folder(tmp_path), system="be brief", backends="reference")
    assert reply(generator, "hello") == expected_text(chat_tokens("s:be brief", "u:hello"), 10)
    assert generator.context_length == CONTEXT


def litert_greedy(model, prompt, count):
    decode = Interpreter(model_content=model).get_signature_runner("decode")
    details = decode.get_input_details()
    caches = {name: np.zeros(each["shape"], np.float32) for name, each in details.items() if "cache" in name}
    tokens = list(prompt)
    for at in range(len(prompt) + count - 1):
        mask = np.float32(np.where(np.arange(64) <= at, 0, -np.inf)).reshape(1, 1, 1, -1)
        caches = decode(tokens=np.int32([[tokens[at]]]), input_pos=np.int32([at]), mask=mask, **caches)
        logits = caches.pop("logits")
        tokens += [int(logits.argmax())] * (at + 1 == len(tokens))
    return bytes(tokens[len(prompt) :]).decode()


def test_signatures_are_chosen_by_length_and_fit_the_cache(tmp_path, runs):
    model = signature_decoder()
    generator = TextGenerator(write_folder(tmp_path, {"model.tflite": model}))
    start = "a prompt that takes two long chunks and a short one"
    for prompt, lengths in [(start[:36], [16, 16, 4]), (start, [16]), (start + " and so on", [4, 4, 1])]:
        runs.clear()
        assert reply(generator, prompt, 3, raw=True) == litert_greedy(model, prompt.encode(), 3)
        assert [count for count, outputs in runs if not outputs] == lengths
    assert len(reply(generator, start, None, raw=True)) == 64 - len(start)
    assert generator.statistics.finish_reason == "context"


@pytest.mark.parametrize(
    "options", [{"mask": np.bool_}, {"mask": None}, {"lengths": [None]}, {"lengths": []}, {"circle": True}], ids=str
)
def test_other_conventions_of_signatures(tmp_path, options):
    name = "model.circle" if options.get("circle") else "model.tflite"
    write_folder(tmp_path, {name: signature_decoder(**options)})
    generator = TextGenerator(tmp_path / name, backends="reference")
    assert reply(generator, "once upon a time", raw=True) == expected_text(b"once upon a time", 10)
    assert generator.context_length == 64


def test_an_end_token_ends_the_reply(tmp_path):
    tokens = onnxruntime_greedy(b"hello", 10)
    length = tokens.index(tokens[5])
    folder = optimum_folder(tmp_path, {"generation_config.json": {"eos_token_id": [END, tokens[5]]}})
    generator = TextGenerator(folder, backends="reference")
    assert reply(generator, "hello", raw=True) == bytes(tokens[:length]).decode()
    assert (generator.statistics.finish_reason, generator.statistics.generated_tokens) == ("end", length + 1)


def test_a_stop_string_is_left_out(generator):
    whole = expected_text(b"hello", 20)
    assert reply(generator, "hello", 20, raw=True, stop=["#", whole[7:10]]) == whole[: whole.index(whole[7:10])]
    assert generator.statistics.finish_reason == "stop"
    assert reply(generator, "hello", 20, raw=True, stop=whole[-2:] + "#") == whole
    assert generator.statistics.finish_reason == "max_tokens"
    assert generator.statistics.tokens_per_second == 19 / generator.statistics.decode_seconds


def test_pieces_are_whole_characters_even_among_stray_bytes_and_tokens(tmp_path):
    alphabet = [*"éñß".encode(), 0xC4, 0xC5, 0x80, *LETTERS[:2], START, END + 2]
    generator = TextGenerator(optimum_folder(tmp_path, alphabet=alphabet), backends="reference")
    tokens = onnxruntime_greedy("né".encode(), 80, alphabet=alphabet)
    expected = bytes(token for token in tokens if token < START).decode(errors="replace")
    assert max(tokens) > END and any("\x80" <= character < "\ufffd" for character in expected)
    assert reply(generator, "né", 80, raw=True) == expected


def test_a_seed_repeats_a_sample(generator):
    texts = [reply(generator, "hello", 20, raw=True, temperature=3, top_p=0.99, seed=seed) for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


def test_a_reply_that_is_left_unread_ends_there(generator):
    pieces = generator.generate("hello")
    read = next(pieces) + next(pieces)
    assert reply(generator, "go on") == expected_text(chat_tokens("u:hello", f"a:{read}", "u:go on"), 10)
    assert list(pieces) == []


def test_an_interrupted_run_spoils_no_later_reply(generator, monkeypatch):
    run_only = Stream.run_only

    def interrupted(stream, inputs, outputs):
        run_only(stream, inputs, outputs)
        raise KeyboardInterrupt

    reply(generator, "one", 1, raw=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stream, "run_only", interrupted)
        reply(generator, "one two", raw=True)
    assert reply(generator, "one two", raw=True) == expected_text(b"one two", 10)


def test_a_prompt_must_leave_room_in_the_context(generator):
    assert len(reply(generator, "a" * (CONTEXT - 1), raw=True)) == 1
    with pytest.raises(InputError, match=f"the prompt has {CONTEXT} tokens, but the context holds {CONTEXT}"):
        generator.generate("a" * CONTEXT, raw=True)
    generator.messages += [{"role": "user", "content": "a" * CONTEXT}]
    with pytest.raises(InputError, match="reset the chat"):
        generator.generate("hello")
    assert len(generator.messages) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"prompt": b"hello"}, InputError, "a string, not bytes"),
        ({"prompt": "caf\udce9"}, InputError, "not valid Unicode"),
        ({"prompt": "", "raw": True}, InputError, "no tokens"),
        ({"max_tokens": 0}, OptionError, "max_tokens"),
        ({"temperature": float("nan")}, OptionError, "temperature"),
        ({"top_p": 0}, OptionError, "top_p"),
        ({"top_k": 2.5}, OptionError, "top_k"),
        ({"seed": -1}, OptionError, "seed"),
        ({"stop": ""}, OptionError, "stop"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(generator, arguments, error, cause):
    with pytest.raises(error, match=cause):
        generator.generate(**{"prompt": "hello", **arguments})


def test_a_closed_generator_says_so(tmp_path):
    with TextGenerator(optimum_folder(tmp_path), backends="reference") as generator:
        pieces = generator.generate("hello", raw=True)
    assert list(pieces) == []
    with pytest.raises(OnertError, match="closed"):
        generator.generate("hello")


def test_nothing_else_imports_the_text_packages():
    program = "import sys, onert_py.tools.cli; print({'onert_py.text', 'tokenizers', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"
