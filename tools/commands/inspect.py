"""What a model is, and what the compiler makes of it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict

from onert_py.errors import UnsupportedError
from onert_py.interface import TensorInfo
from onert_py.ir import Model
from onert_py.ir.model import with_subgraphs
from onert_py.loaders import Request, load
from onert_py.options import environment_config
from onert_py.tools.arguments import add_session_arguments, open_session
from onert_py.tools.io.files import destination, write_files
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import joined, operators_text, say, show_table

_SHOWN_CHARACTERS = 200


def add_arguments(parser: ArgumentParser) -> None:
    add_session_arguments(parser)
    parser.add_argument("--dot", type=destination, metavar="FILE", help="write the graph for Graphviz, in colour")


def execute(args: Namespace) -> Report:
    try:
        contents = _contents(load(args.model, Request(args.signature, allow_native=args.allow_native)))
        session = open_session(args, config=environment_config())
    except UnsupportedError as error:
        return {"model": args.model, "unsupported": str(error), "passed": False}
    if args.dot:
        write_files({args.dot: session.to_dot().encode()})
    placement = session.placement()
    return {
        "model": args.model,
        "inputs": list(map(_tensor, session.inputs)),
        "outputs": list(map(_tensor, session.outputs)),
        "metadata": asdict(session.metadata),
        **contents,
        "placement": list(map(asdict, placement)),
        "permutes": sum(placed.op == "Permute" for placed in placement),
        "arena_bytes": session.default_stream.arena_bytes(),
    }


def _contents(model: Model) -> Report:
    nodes = [node for graph in with_subgraphs(model.roots) for node in graph.nodes]
    constants = {operand for node in nodes for operand in node.present_inputs if operand.is_constant}
    return {
        "signatures": {name: asdict(signature) for name, signature in model.signatures.items()},
        "operations": dict(Counter(node.op.label for node in nodes).most_common()),
        "weight_bytes": sum(operand.tensor.nbytes for operand in constants),
    }


def _tensor(info: TensorInfo) -> Report:
    tensor: Report = {"name": info.name, "dtype": str(info.dtype), "shape": info.shape and list(info.shape)}
    if quantization := info.quantization:
        tensor |= {"scales": quantization.scales.ravel().tolist()}
        tensor |= {"zero_points": quantization.zero_points.ravel().tolist()}
    return tensor


def show(report: Report) -> None:
    if "unsupported" in report:
        say(report["unsupported"])
        return
    for side in ("inputs", "outputs"):
        show_table(side.title(), ["name", "type", "shape", "scale", "zero point"], map(_tensor_row, report[side]))
    if entries := _metadata_rows(report):
        show_table("Metadata", ["of", "entry", "value"], entries)
    if signatures := report["signatures"]:
        rows = [(name, joined(each["input_names"]), joined(each["output_names"])) for name, each in signatures.items()]
        show_table("Signatures", ["name", "inputs", "outputs"], rows)
    show_table("Operations, as loaded", ["operation", ">count"], report["operations"].items())
    placed = [(operators_text(x["origin"]), x["op"], x["backend"], x["reason"]) for x in report["placement"]]
    show_table("Placement", ["operators", "operation", "backend", "reason"], placed)
    say(f"Permutes: {report['permutes']}")
    sizes = {"weights": report["weight_bytes"]}
    sizes |= {f"peak of the tensors in {memory} memory": size for memory, size in report["arena_bytes"].items()}
    show_table("Memory", ["use", ">KiB"], [(use, f"{size / 1024:,.1f}") for use, size in sizes.items()])


def _metadata_rows(report: Report) -> list[tuple[str, str, str]]:
    metadata, sides = report["metadata"], ("inputs", "outputs")
    groups = [("model", {key: value for key, value in metadata.items() if isinstance(value, str)})]
    groups += [("model", metadata["properties"])]
    groups += [(tensor["name"], about) for side in sides for tensor, about in zip(report[side], metadata[side])]
    return [(owner, key, _shortened(value)) for owner, entries in groups for key, value in entries.items() if value]


def _shortened(value: object) -> str:
    """--json has all of it."""
    text = joined(value) if isinstance(value, tuple) else str(value)
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}..." + (f" ({len(value)} in all)" if isinstance(value, tuple) else "")


def _tensor_row(tensor: Report) -> list[object]:
    shape = "any" if tensor["shape"] is None else list(tensor["shape"])
    scales = joined(f"{scale:.6g}" for scale in tensor.get("scales", ()))
    return [tensor["name"], tensor["dtype"], shape, scales, joined(tensor.get("zero_points", ()))]
