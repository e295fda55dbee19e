"""Finding a language model, its tokenizer and its settings among the files that an exporter wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from onert_py.errors import ModelError
from onert_py.loaders import load
from onert_py.loaders.formats import read_file
from onert_py.loaders.litertlm import Container, LlmMetadata, Token
from onert_py.text.files import Config, read_text
from onert_py.text.growing_cache import GraphConfig
from onert_py.text.template import ChatTemplate
from onert_py.text.tokenizer import HuggingFaceTokenizer, SentencePieceTokenizer, Tokenizer

_GENAI, _ONNX_FOLDER = "genai_config.json", "onnx"
_MODEL_PATTERNS = (
    "*.litertlm",
    "model.onnx",
    "decoder_model_merged.onnx",
    "*.onnx",
    "*.tflite",
    "*.circle",
    "*.gguf",
)
_TOKENIZER_FILES = "tokenizer.json", "tokenizer.model"
_NAMED_TOKENS = "bos_token", "eos_token", "unk_token", "pad_token", "sep_token", "cls_token", "mask_token"
_CONTEXT_KEYS = "max_position_embeddings", "n_positions", "max_seq_len", "text_config.max_position_embeddings"
_AFFIX_TEMPLATE = (
    "{% for message in messages %}"
    "{% set around = affixes['model' if message.role == 'assistant' else message.role] or affixes.user %}"
    "{{ around[0] }}{{ message.content }}{{ around[1] }}"
    "{% endfor %}"
    "{{ affixes.model[0] if affixes.model }}"
)


@dataclass(frozen=True)
class Export:
    model: Path
    tokenizer: Tokenizer
    template: ChatTemplate | None
    end_tokens: frozenset[int]
    context_length: int | None
    graph: GraphConfig
    start: Sequence[int] | None = None
    """What each prompt begins with, unless that is left to the tokenizer and the template."""
    stop_strings: Sequence[str] = ()


def read_export(path: Path, tokenizer: Path | None) -> Export:
    model = _model_in(path) if os.path.isdir(path) else path
    folder = model if os.path.isdir(model) else model.parent
    folders = [folder, folder.absolute().parent] if folder.absolute().name == _ONNX_FOLDER else [folder]
    if os.path.isdir(path):
        folders.append(path)
    if tokenizer is not None:
        folders.insert(0, tokenizer if os.path.isdir(tokenizer) else tokenizer.parent)
    container = Container(read_file(model), str(model)) if model.suffix == ".litertlm" else None
    export = _from_configs(model, _tokenizer_of(model, tokenizer, container, folders), folders)
    return _with_metadata(export, container.metadata()) if container else export


def _model_in(folder: Path) -> Path:
    if genai := _find([folder], _GENAI):
        config, key = Config(genai), "model.decoder.filename"
        if not (name := config.get(key, str)):
            raise config.wrong(key)
        return folder / name
    if _find([folder], "metadata/MANIFEST"):
        return folder
    for pattern in _MODEL_PATTERNS:
        found = sorted(folder.glob(pattern)) or sorted(folder.glob(f"{_ONNX_FOLDER}/{pattern}"))
        if len(found) > 1:
            raise ModelError(f"{folder} holds several models; name one of {', '.join(map(str, found))}")
        if found:
            return found[0]
    cure = "export its weights with ONNX Runtime GenAI's builder, optimum or litert-torch"
    raise ModelError(f"{folder} holds no .onnx, .litertlm, .tflite or .circle file; {cure}")


def _find(folders: Iterable[Path], *names: str) -> Path | None:
    return next(filter(os.path.isfile, (folder / name for folder in folders for name in names)), None)


def _tokenizer_of(model: Path, given: Path | None, container: Container | None, folders: Sequence[Path]) -> Tokenizer:
    if given is not None:
        return _read_tokenizer(_find([given], *_TOKENIZER_FILES) or given)
    if container and (json := container.tokenizer_json()):
        return HuggingFaceTokenizer(json, model)
    if container and (pieces := container.sentencepiece()):
        return SentencePieceTokenizer(pieces, model)
    if file := _find(folders, *_TOKENIZER_FILES):
        return _read_tokenizer(file)
    load(model)  # a file that is no model at all is the fault to report
    raise ModelError(f"{model} has no tokenizer; put its tokenizer.json beside it, or name that with --tokenizer")


def _read_tokenizer(path: Path) -> Tokenizer:
    if os.path.isdir(path):
        raise ModelError(f"{path} holds no tokenizer; it needs the model's tokenizer.json or tokenizer.model")
    if path.suffix.lower() == ".json":
        return HuggingFaceTokenizer(read_text(path), path)
    return SentencePieceTokenizer(read_file(path), path)


def _from_configs(model: Path, tokenizer: Tokenizer, folders: Sequence[Path]) -> Export:
    files = _GENAI, "config.json", "generation_config.json", "tokenizer_config.json", "special_tokens_map.json"
    genai, config, generation, about_tokenizer, token_map = (Config(_find(folders, name)) for name in files)
    named = _named_tokens(token_map) | _named_tokens(about_tokenizer)
    ends = {*genai.ids("model.eos_token_id"), *generation.ids("eos_token_id"), *config.ids("eos_token_id")}
    if "eos_token" in named and (end := tokenizer.id_of(named["eos_token"])) is not None:
        ends.add(end)
    jinja = _find(folders, "chat_template.jinja")
    text = read_text(jinja) if jinja else _default_template(about_tokenizer)
    template = ChatTemplate(text, named, model) if text else None
    context = genai.size("model.context_length") or config.size(*_CONTEXT_KEYS)
    return Export(model, tokenizer, template, frozenset(ends), context, _graph_config(genai, config))


def _named_tokens(config: Config) -> dict[str, str]:
    """Each is written as its text, or as an object that holds it."""
    keys = {name: f"{name}.content" if isinstance(config.value(name), dict) else name for name in _NAMED_TOKENS}
    return {name: text for name, key in keys.items() if (text := config.get(key, str))}


def _default_template(config: Config) -> str | None:
    match config.value("chat_template"):
        case str(text):
            return text
        case list(several):
            for entry in several:
                match entry:
                    case {"name": "default", "template": str(text)}:
                        return text
        case None:
            return None
    raise config.wrong("chat_template")


def _graph_config(genai: Config, config: Config) -> GraphConfig:
    keys = {name: f"model.decoder.inputs.{name}" for name in ("input_ids", "attention_mask", "position_ids")}
    keys["logits"] = "model.decoder.outputs.logits"
    names = {usual: name for usual, key in keys.items() if (name := genai.get(key, str))}
    presents = {
        past: present
        for part in ("key", "value")
        if (past := genai.get(f"model.decoder.inputs.past_{part}_names", str))
        and (present := genai.get(f"model.decoder.outputs.present_{part}_names", str))
    }
    width = config.size("hidden_size", "n_embd")
    query_heads = config.size("num_attention_heads", "n_head")
    heads = genai.size("model.decoder.num_key_value_heads") or config.size("num_key_value_heads") or query_heads
    head_size = genai.size("model.decoder.head_size") or config.size("head_dim")
    return GraphConfig(names, presents, heads, head_size or (width // query_heads if width and query_heads else None))


def _with_metadata(export: Export, metadata: LlmMetadata) -> Export:
    """What a .litertlm says of itself comes before the files that lie beside it."""
    tokenizer = export.tokenizer
    start = _ids(metadata.start_token or (), tokenizer)
    if any(tokenizer.name_of(token) is None for token in start):
        raise ModelError(f"the tokenizer lacks the start token of {export.model}; use the model's own tokenizer")
    ends, strings = _stops(metadata.stop_tokens, tokenizer)
    variables: Mapping[str, object] = {
        "bos_token": "".join(tokenizer.name_of(token) or "" for token in start),
        "eos_token": next(filter(None, map(tokenizer.name_of, ends)), ""),
        "affixes": metadata.affixes,
    }
    text = metadata.jinja_template or (_AFFIX_TEMPLATE if "user" in metadata.affixes else None)
    return replace(
        export,
        template=ChatTemplate(text, variables, export.model) if text else export.template,
        end_tokens=frozenset(ends) or export.end_tokens,
        context_length=metadata.max_tokens,
        start=start,
        stop_strings=strings,
    )


def _ids(token: Token, tokenizer: Tokenizer) -> list[int]:
    if not isinstance(token, str):
        return list(token)
    whole = tokenizer.id_of(token)
    return tokenizer.encode(token) if whole is None else [whole]


def _stops(stops: Sequence[Token], tokenizer: Tokenizer) -> tuple[list[int], list[str]]:
    """As end tokens and as strings. A special token has no text to find, so it ends a reply by itself."""
    ends, strings = [], []
    for stop in stops:
        ids = _ids(stop, tokenizer)
        if special := [token for token in ids if token in tokenizer.special_tokens.values()]:
            ends.append(special[0])
        elif len(ids) == 1:
            ends += ids
        elif text := stop if isinstance(stop, str) else tokenizer.decode(ids):
            strings.append(text)
    # The exporter repeats a string behind each mark of punctuation, which is part of the reply.
    return ends, [text for text in strings if text[1:] not in strings]
