"""Making an nnpackage."""

from __future__ import annotations

import posixpath
import re
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path

from onert_py.errors import ModelError, OptionError
from onert_py.ir import Array, Graph
from onert_py.loaders import Request
from onert_py.loaders.formats import file_beside, load_bytes, model_format, read_file, read_model_file, unwrapped
from onert_py.loaders.litertlm import is_litertlm
from onert_py.loaders.manifest import manifest_files
from onert_py.session import Session
from onert_py.tools.accuracy.steady_inputs import steadied
from onert_py.tools.io.files import reading
from onert_py.tools.io.inputs import Feed, add_input_arguments, read_feeds
from onert_py.tools.io.packages import EXPECTED, INPUTS, require_new_package, write_package
from onert_py.tools.io.tensor_files import h5_content
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("models", nargs="+", type=Path, metavar="MODEL", help="model files, in the order in which they run")
    flag("-o", "--output", required=True, type=Path, metavar="PATH", help="a new folder, or a new .zip file")
    flag("--config", type=Path, metavar="FILE", help="configuration keys, as KEY=VALUE lines")
    connect_help = "feed an output to a later input, each as model:subgraph:position, as in 0:0:0=1:0:0"
    flag("--connect", type=_edge, action="append", default=[], metavar="FROM=TO", help=connect_help)
    flag("--test_case", action="store_true", help="add inputs and the reference's outputs; --input implies it")
    add_input_arguments(parser)


def _edge(text: str) -> list[str]:
    if not re.fullmatch(r"\d+:0:\d+=\d+:0:\d+", text):
        raise ArgumentTypeError(f"expected an output and an input, as in 0:0:0=1:0:0, not {text!r}")
    return text.split("=")


def execute(args: Namespace) -> Report:
    require_new_package(args.output)
    graphs, members = zip(*map(_read_model, args.models))
    members = _kept_apart(members)
    files = {name: content for member in members for name, content in member.items()}
    models = [next(iter(member)) for member in members]
    fields = {"models": models, "model-types": [model_format(files[name]) for name in models]}
    with reading(args.config, "UTF-8 text"):  # onert would take a BOM or a CR for part of a key or a value
        config = args.config.read_text(encoding="utf-8-sig") if args.config else ""
    files |= manifest_files(fields | _wiring(graphs, args.connect), config)
    with tempfile.TemporaryDirectory() as scratch:
        write_package(Path(scratch, args.output.name), files)
        session = Session(Path(scratch, args.output.name), "reference")
    if args.test_case or args.input:
        inputs, outputs = _test_case(args, session)
        files |= {INPUTS: h5_content(inputs), EXPECTED: h5_content(outputs)}
    write_package(args.output, files)
    return {"package": str(args.output), "files": list(files)}


def _test_case(args: Namespace, session: Session) -> tuple[Feed, list[Array]]:
    inputs = read_feeds(args, session)[0]
    if not args.input:
        (inputs,) = steadied(session, [inputs])
    return inputs, session.run(inputs)


def _read_model(path: Path) -> tuple[Graph, dict[str, bytes]]:
    """Its graph, and its files by their path from its folder: the model's own, then those that hold its weights."""
    content = read_model_file(path)
    own_name = f"{path.stem}.tflite" if is_litertlm(content) else path.name  # onert knows no .litertlm
    files = {own_name: bytes(unwrapped(content, str(path)))}

    def read_data(location: str) -> bytes:
        name = posixpath.normpath(location.replace("\\", "/"))
        if name.split("/")[0] in ("", ".."):
            raise ModelError(f"its data file {location!r} is not named by a path inside the model's folder")
        files[name] = read_file(file_beside(path, location))
        return files[name]

    return load_bytes(files[own_name], str(path), Request(), read_data).main, files


def _kept_apart(members: Sequence[dict[str, bytes]]) -> tuple[dict[str, bytes], ...]:
    """If names clash, each model gets a folder, since it knows its data files by name."""
    names = ["metadata", *(top for member in members for top in {name.split("/")[0] for name in member})]
    if len(set(names)) == len(names):
        return tuple(members)
    return tuple({f"{at}/{name}": content for name, content in member.items()} for at, member in enumerate(members))


def _wiring(graphs: Sequence[Graph], edges: Sequence[list[str]]) -> Report:
    """The package's own inputs and outputs are those that no edge touches."""
    if len(graphs) == 1 and not edges:
        return {}
    inputs = [f"{model}:0:{at}" for model, graph in enumerate(graphs) for at in range(len(graph.inputs))]
    outputs = [f"{model}:0:{at}" for model, graph in enumerate(graphs) for at in range(len(graph.outputs))]
    targets: dict[str, list[str]] = {}
    for source, target in edges:
        if source not in outputs or target not in inputs:
            raise OptionError(f"cannot connect {source} to {target}: the outputs are {outputs}, the inputs {inputs}")
        targets.setdefault(source, []).append(target)
    return {
        "pkg-inputs": [end for end in inputs if all(end != target for _, target in edges)],
        "pkg-outputs": [end for end in outputs if end not in targets],
        "model-connect": [{"from": source, "to": ends} for source, ends in targets.items()],
    }


def show(report: Report) -> None:
    say(f"Wrote {report['package']}", *(f"  {name}" for name in report["files"]))
