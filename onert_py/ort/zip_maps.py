"""Outputs that ZipMap writes. A Session gives their scores as a tensor, and ONNX Runtime as a dict for each row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from onert_py.errors import ExecutionError
from onert_py.ir import Array

if TYPE_CHECKING:
    import onnx

Rows = list[dict[int | str, float]]


@dataclass(frozen=True)
class ZipMap:
    labels: tuple[int, ...] | tuple[str, ...]
    type: str

    def rows(self, scores: Array) -> Rows:
        """ONNX Runtime's dicts are sorted by label."""
        if scores.ndim not in (1, 2) or scores.shape[-1] != len(self.labels):
            raise ExecutionError(f"ZipMap has {len(self.labels)} labels for scores of shape {list(scores.shape)}")
        columns = sorted(range(len(self.labels)), key=lambda at: self.labels[at])
        table = [scores.tolist()] if scores.ndim == 1 else scores.tolist()
        return [{self.labels[at]: row[at] for at in columns} for row in table]


def zip_maps_of(graph: onnx.GraphProto) -> dict[str, ZipMap]:
    """By the name of the graph's output."""
    writers = {name: node for node in graph.node if node.op_type in ("ZipMap", "Identity") for name in node.output}
    found = {}
    for info in graph.output:
        node = writers.get(info.name)
        for _ in writers:  # a damaged file may have a cycle
            if node is None or node.op_type != "Identity" or not node.input:
                break
            node = writers.get(node.input[0])
        if node is not None and (node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap"):
            found[info.name] = _zip_map(node)
    return found


def _zip_map(node: onnx.NodeProto) -> ZipMap:
    strings = [x for each in node.attribute if each.name == "classlabels_strings" for x in each.strings]
    if strings:
        return ZipMap(tuple(x.decode(errors="replace") for x in strings), "seq(map(string,tensor(float)))")
    numbers = [x for each in node.attribute if each.name == "classlabels_int64s" for x in each.ints]
    return ZipMap(tuple(numbers), "seq(map(int64,tensor(float)))")
