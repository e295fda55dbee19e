"""Parts of a tflite or circle file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onert_py.ir import Array, Model
from onert_py.loaders.formats import model_format
from onert_py.loaders.tflite.reader import SCHEMA_VERSION
from onert_py.loaders.tflite.schema import Schema
from onert_py.loaders.tflite.signatures import SignatureReader
from onert_py.loaders.tflite.tensors import TensorReader, vector
from onert_py.tools.editing.model_file import FileOperator, Key, ModelFile
from onert_py.tools.editing.records import Record, file_content, record_of

_ABSENT = -1


class FlatbufferFile(ModelFile):
    def __init__(self, content: bytes, loaded: Model) -> None:
        super().__init__(loaded)
        self.suffix = model_format(content)
        self._schema = Schema(is_circle=self.suffix == "circle")
        self._root = root = self._schema.table("Model").GetRootAs(content, 0)
        self._stored = TensorReader(content, root, self._schema)
        main = 0 if loaded.signature is None else SignatureReader(root).subgraph_index(loaded.signature)
        self._graph = graph = root.Subgraphs(main)
        self.operators = [self._summary(graph.Operators(at)) for at in range(graph.OperatorsLength())]
        self.inputs, self.outputs = vector(graph, "Inputs"), vector(graph, "Outputs")

    def _summary(self, table: Any) -> FileOperator:
        code = self._schema.builtin_name(self._root.OperatorCodes(table.OpcodeIndex()))
        inputs, outputs = ([at for at in vector(table, side) if at != _ABSENT] for side in ("Inputs", "Outputs"))
        return FileOperator(code, inputs, outputs)

    def edited(
        self, operators: Iterable[int], inputs: Mapping[Key, Array], outputs: Sequence[Key], values: Mapping[Key, Array]
    ) -> bytes:
        kept = list(operators)
        written = {key for at in kept for key in self.operators[at].outputs}
        tensors = [self._input(key, array, is_cut=key in written) for key, array in inputs.items()]
        given = {key: at for at, key in enumerate(inputs)}
        numbers: dict[Key, int] = {_ABSENT: _ABSENT, **{key: at for key, at in given.items() if key not in written}}

        def number(key: Key) -> int:
            if key not in numbers:
                numbers[key] = len(tensors)
                tensors.append(self._tensor(key, values.get(key)))
            return numbers[key]

        def renumbered(table: Any) -> Record:
            return record_of(table, self._schema).but(
                Inputs=_integers(given[key] if key in given else number(key) for key in vector(table, "Inputs")),
                Outputs=_integers(map(number, vector(table, "Outputs"))),
                Intermediates=_integers(map(number, vector(table, "Intermediates"))),
            )

        records = [renumbered(self._graph.Operators(at)) for at in kept]
        ends = {"Inputs": _integers(given.values()), "Outputs": _integers(map(number, outputs))}
        graphs = [Record("SubGraph", {"Tensors": tensors, "Operators": records, **ends})]
        if any(map(_calls_a_subgraph, records)):
            graphs += [
                record_of(self._root.Subgraphs(at), self._schema) for at in range(1, self._root.SubgraphsLength())
            ]
        return self._model_of(graphs)

    def _tensor(self, key: Key, value: Array | None) -> Record:
        tensor = record_of(self._graph.Tensors(key), self._schema)
        return tensor if value is None else tensor.but(Shape=_integers(value.shape))

    def _input(self, key: Key, value: Array, is_cut: bool) -> Record:
        tensor = self._tensor(key, value).but(ShapeSignature=None, Buffer=0)
        return tensor.but(Name=(tensor.fields["Name"] or b"") + b" (given)") if is_cut else tensor

    def _model_of(self, graphs: Sequence[Record]) -> bytes:
        """With only the buffers and operator codes that they use."""
        buffers, codes = {0: 0}, dict[int, int]()

        def renumbered(records: Sequence[Record] | None, field: str, numbers: dict[int, int]) -> list[Record]:
            return [x.but(**{field: numbers.setdefault(x.fields[field], len(numbers))}) for x in records or ()]

        graphs = [
            graph.but(
                Tensors=renumbered(graph.fields["Tensors"], "Buffer", buffers),
                Operators=renumbered(graph.fields["Operators"], "OpcodeIndex", codes),
            )
            for graph in graphs
        ]
        contents = map(self._stored.buffer, buffers)
        model = {
            "Version": SCHEMA_VERSION,
            "Subgraphs": graphs,
            "OperatorCodes": [self._code(self._root.OperatorCodes(at)) for at in codes],
            "Buffers": [Record("Buffer", {"Data": data if data.size else None}) for data in contents],
        }
        return file_content(Record("Model", model), self._schema)

    def _code(self, table: Any) -> Record:
        """The generated accessor misreads a file that only fills in the newer of the two fields."""
        number = getattr(self._schema.table("BuiltinOperator"), self._schema.builtin_name(table), table.BuiltinCode())
        return record_of(table, self._schema).but(BuiltinCode=number)


def _calls_a_subgraph(operator: Record) -> bool:
    options = (value for value in operator.fields.values() if isinstance(value, Record))
    return any("Subgraph" in field for table in options for field in table.fields)


def _integers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.int32)
