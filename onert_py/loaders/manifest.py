"""An nnpackage's MANIFEST and configuration file, which people often edit by hand."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from onert_py.errors import ModelError, UnsupportedError
from onert_py.loaders.formats import read_file, unwrapped
from onert_py.loaders.package import MANIFEST, Package, open_package

_CONFIG_FILE = "config.cfg"

MAX_TEXT_BYTES = 1 << 20


class Port(NamedTuple):
    """An input or output of one of a package's models, by its position."""

    model: int
    position: int

    def __str__(self) -> str:
        return f"{self.model}:0:{self.position}"


@dataclass(frozen=True)
class Manifest:
    models: list[str]
    model_types: list[str]
    config: dict[str, str]
    inputs: list[Port]
    outputs: list[Port]
    edges: list[tuple[Port, Port]]
    """From an output to an input."""

    @classmethod
    def read(cls, package: Package) -> Manifest:
        if not package.has(MANIFEST):
            raise ModelError(f"{package.name} is not an nnpackage: it has no {MANIFEST}")
        where = f"{MANIFEST} in {package.name}"
        try:
            fields = json.loads(_text(package, MANIFEST))
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{where} is not valid JSON: {error}") from None
        try:
            return cls._of(fields if isinstance(fields, dict) else {}, package)
        except ValueError as error:
            raise ModelError(f"{where} {error}") from None

    @classmethod
    def _of(cls, fields: dict[str, Any], package: Package) -> Manifest:
        if (major := str(fields.get("major-version", 1)).strip()).isdecimal() and int(major) > 1:
            raise UnsupportedError(f"{package.name} is an nnpackage of version {major}; only 1.x can be read")
        models = _strings(fields, "models")
        if not models:
            raise ValueError('must list the model files, as in "models": ["model.tflite"]')
        types = _strings(fields, "model-types")
        types += [PurePosixPath(model).suffix[1:] for model in models[len(types) :]]
        configs = [f"metadata/{name}" for name in _strings(fields, "configs")[:1] if name]
        links = fields.get("model-connect") or []
        if not isinstance(links, list) or not all(isinstance(x, dict) and len(_ports(x, "from")) == 1 for x in links):
            raise ValueError('must give "model-connect" as in [{"from": "0:0:0", "to": ["1:0:0"]}]')
        return cls(
            models,
            [name.lower() for name in types],
            _config(_text(package, configs[0])) if configs and package.has(configs[0]) else {},
            _ports(fields, "pkg-inputs"),
            _ports(fields, "pkg-outputs"),
            [(_ports(link, "from")[0], target) for link in links for target in _ports(link, "to")],
        )


def _text(package: Package, path: str) -> str:
    content = package.read(path, MAX_TEXT_BYTES)
    return content.decode(json.detect_encoding(content), errors="replace")


def _strings(fields: dict[str, Any], key: str) -> list[str]:
    """One string stands for a list of one."""
    value = fields.get(key) or []
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise ValueError(f'must give "{key}" as a list of strings, not {json.dumps(value)}')
    return [each.strip() for each in values]


def _ports(fields: dict[str, Any], key: str) -> list[Port]:
    ports = []
    for text in _strings(fields, key):
        parts = [part.strip() for part in text.split(":")]
        if len(parts) != 3 or not all(part.isdecimal() for part in parts) or int(parts[1]):
            raise ValueError(f'has {text!r} in "{key}", where it needs model:0:position, as in "1:0:0"')
        ports.append(Port(int(parts[0]), int(parts[2])))
    return ports


def _config(text: str) -> dict[str, str]:
    """KEY=VALUE lines, in which # starts a comment."""
    pairs = (line.partition("#")[0].partition("=") for line in text.splitlines())
    return {key.strip().upper(): value.strip().strip("\"'") for key, _, value in pairs if value.strip()}


def manifest_files(fields: Mapping[str, object], config: str) -> dict[str, bytes]:
    """A MANIFEST with these fields, and the configuration file if there is one."""
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0", **fields}
    files = {}
    if config:
        manifest["configs"] = [_CONFIG_FILE]
        files[f"metadata/{_CONFIG_FILE}"] = config.encode()
    return files | {MANIFEST: f"{json.dumps(manifest, indent=2)}\n".encode()}


def plain_model(path: str) -> bytes | None:
    """The one model file that the path holds or is. None for a package that wires its models."""
    package = open_package(path)
    if package is None:
        return bytes(unwrapped(read_file(Path(path)), path))
    manifest = Manifest.read(package)
    return None if manifest.inputs or manifest.outputs or manifest.edges else package.read(manifest.models[0])
