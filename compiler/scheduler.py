"""Placing each node on a backend, and saying why."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from onert_py.compiler.backend_manager import Backends
from onert_py.errors import UnsupportedError
from onert_py.ir import Graph, Node
from onert_py.ir.timing import Timing, following_from_shapes, timings
from onert_py.options import Options

_HOST_FUNCTION_BACKENDS = ("builtin", "bulk", "reference")


def place(graphs: Sequence[Graph], backends: Backends, options: Options) -> None:
    """Give each node to its pin, or else to the first backend that takes it. What none takes is reported together."""
    refused: dict[str, None] = {}
    broken_pins: dict[str, None] = {}
    for graph in graphs:
        from_shapes = following_from_shapes(graph)
        for node, timing in timings(graph).items():
            if not _place_node(node, timing, backends, node in from_shapes):
                refused[f"{node.op.name} ({node.reason})"] = None
            elif node.pin in backends.loaded and node.pin != node.backend and timing is not Timing.BIND:
                broken_pins[f"{node.op.label} on {node.pin} ({refusal(node.pin, node, timing, backends)})"] = None
    if refused:
        cure = "; drop strict to let the reference backend run them" if options.strict else ""
        raise UnsupportedError(f"no backend runs these operations: {', '.join(refused)}{cure}")
    if broken_pins:
        problem = f"these operations cannot run where they are pinned: {', '.join(broken_pins)}"
        if options.strict:
            raise UnsupportedError(f"{problem}; drop the pins, or strict")
        warnings.warn(f"{problem}; the priority list places them", stacklevel=1)


def _place_node(node: Node, timing: Timing, backends: Backends, follows_from_shapes: bool) -> bool:
    if timing is Timing.BIND:
        node.backend, node.reason = "builtin", "shape arithmetic, which does not run"
        return True
    refusals: list[str] = []
    for name in dict.fromkeys([node.pin, *backends.priority] if node.pin else backends.priority):
        if follows_from_shapes and name == "builtin":
            node.backend = name
            node.reason = "; ".join([*refusals, "evaluated from the input shapes alone"])
            return True
        why = refusal(name, node, timing, backends)
        if why is None:
            usual = "only builtin runs it" if name == "builtin" else "; ".join(refusals) or "first choice"
            node.backend, node.reason = name, "pinned" if name == node.pin else usual
            return True
        if name != "builtin":
            refusals.append(f"{name}: {why}")
    node.reason = "; ".join(refusals)
    return False


def refusal(name: str, node: Node, timing: Timing, backends: Backends) -> str | None:
    """Why that backend cannot run the node, if it cannot."""
    if name in backends.unavailable:
        return backends.unavailable[name]
    found = backends.loaded[name].find_kernel(node)
    if isinstance(found, str):
        return found
    if timing is Timing.DYNAMIC and name not in _HOST_FUNCTION_BACKENDS:
        return "the output shape depends on values computed in the run"
    return None
