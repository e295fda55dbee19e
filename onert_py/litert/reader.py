"""A model file's tensors and signatures, as LiteRT describes them."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from onert_py.errors import ModelError
from onert_py.ir import Array
from onert_py.litert.errors import ModelValueError, TensorValueError
from onert_py.litert.file import Details
from onert_py.loaders.formats import unwrapped
from onert_py.loaders.tflite.packed import ENCODINGS
from onert_py.loaders.tflite.schema import Schema
from onert_py.loaders.tflite.tensors import TensorReader, item, text, vector

_OTHER_TYPES = {"STRING": np.bytes_, "RESOURCE": np.object_, "VARIANT": np.object_}
_INDEX_VECTORS = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}


class FileReader:
    def __init__(self, content: bytes, source: str) -> None:
        self._source = source
        try:
            model = unwrapped(content, source)
        except ModelError as error:
            raise ModelValueError(str(error)) from None
        if model[4:8] not in (b"TFL3", b"CIR0"):
            raise ModelValueError(f"{source} is not a tflite model; onert_py.Session reads other formats")
        self._schema = Schema(is_circle=model[4:8] == b"CIR0")
        with self._reading():
            self._root = root = self._schema.table("Model").GetRootAs(model, 0)
            self._tensors = TensorReader(model, root, self._schema)
            self._graphs = [root.Subgraphs(at) for at in range(max(root.SubgraphsLength(), 1))]
            self.inputs = [vector(graph, "Inputs") for graph in self._graphs]
            self.outputs = [vector(graph, "Outputs") for graph in self._graphs]
            self.tensor_counts: list[int] = [graph.TensorsLength() for graph in self._graphs]
            tables = (root.SignatureDefs(at) for at in range(root.SignatureDefsLength()))
            named = dict(sorted(((text(table.SignatureKey()), table) for table in tables), key=lambda pair: pair[0]))
            self.signature_graphs: dict[str, int] = {key: table.SubgraphIndex() for key, table in named.items()}
            self.signatures = {
                key: {"inputs": _tensor_map(table, "Inputs"), "outputs": _tensor_map(table, "Outputs")}
                for key, table in named.items()
            }

    def details(self, graph: int, index: int) -> Details:
        """The shape's signature is empty if the file has none."""
        with self._tensor(graph, index) as tensor:
            table = tensor.Quantization()
            scales, zero_points = (vector(table, field) if table else () for field in ("Scale", "ZeroPoint"))
            type_name = self._schema.enum_name("TensorType", tensor.Type())
            return {
                "name": text(tensor.Name()),
                "index": index,
                "shape": np.array(vector(tensor, "Shape"), np.int32),
                "shape_signature": np.array(vector(tensor, "ShapeSignature"), np.int32),
                "dtype": ENCODINGS[type_name].dtype.type if type_name in ENCODINGS else _OTHER_TYPES.get(type_name),
                "quantization": (scales[0], zero_points[0]) if len(scales) == len(zero_points) == 1 else (0.0, 0),
                "quantization_parameters": {
                    "scales": np.array(scales, np.float32),
                    "zero_points": np.array(zero_points if scales else (), np.int32),
                    "quantized_dimension": table.QuantizedDimension() if scales else 0,
                    "block_size": 0,
                },
                "sparsity_parameters": self._sparsity(tensor.Sparsity()) if tensor.Sparsity() else {},
            }

    def operator_count(self) -> int:
        with self._reading():
            return self._graphs[0].OperatorsLength()

    def operator_details(self, index: int) -> Details:
        """Of the first graph, as LiteRT has it."""
        if index not in range(self.operator_count()):
            raise TensorValueError(f"Invalid node index {index!r}; there are {self.operator_count()} operators")
        with self._reading():
            operator = self._graphs[0].Operators(int(index))
            code = item(self._root, "OperatorCodes", operator.OpcodeIndex())
            builtin = self._schema.builtin_name(code)
            name = text(code.CustomCode()) if builtin == "CUSTOM" else builtin
            inputs, outputs = vector(operator, "Inputs"), vector(operator, "Outputs")
        return {
            "index": int(index),
            "op_name": name,
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array(outputs, np.int32),
            "operand_types": [self.details(0, at)["dtype"] for at in inputs if at != -1],
            "result_types": [self.details(0, at)["dtype"] for at in outputs if at != -1],
        }

    def is_variable(self, graph: int, index: int) -> bool:
        with self._tensor(graph, index) as tensor:
            return tensor.IsVariable()

    def constant(self, graph: int, index: int) -> Array | None:
        with self._tensor(graph, index) as tensor:
            if self._schema.enum_name("TensorType", tensor.Type()) not in ENCODINGS:
                return None
            return self._tensors.operand(tensor, index, self._graphs[graph]).data

    def _sparsity(self, table: Any) -> Details:
        def indices(level: Any, field: str) -> Array:
            union = getattr(level, field)()
            values = self._schema.table(_INDEX_VECTORS[getattr(level, f"{field}Type")()])()
            values.Init(union.Bytes, union.Pos)
            return np.array(vector(values, "Values"), np.int32)

        def described(level: Any) -> Details:
            if not level.Format():
                return {"format": 0, "dense_size": level.DenseSize()}
            segments = indices(level, "ArraySegments")
            positions = indices(level, "ArrayIndices")
            return {"format": level.Format(), "array_segments": segments, "array_indices": positions}

        blocks = {"block_map": np.array(vector(table, "BlockMap"), np.int32)} if not table.BlockMapIsNone() else {}
        levels = [described(table.DimMetadata(at)) for at in range(table.DimMetadataLength())]
        return {
            "traversal_order": np.array(vector(table, "TraversalOrder"), np.int32),
            **blocks,
            "dim_metadata": levels,
        }

    @contextmanager
    def _tensor(self, graph: int, index: int) -> Iterator[Any]:
        if index not in range(self.tensor_counts[graph]):
            raise TensorValueError(f"Invalid tensor index {index!r}; there are {self.tensor_counts[graph]} tensors")
        with self._reading():
            yield item(self._graphs[graph], "Tensors", int(index))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise ModelValueError(f"cannot read {self._source}: {error}") from None
        except (struct.error, LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
            raise ModelValueError(f"{self._source} is truncated or damaged; download or export it again") from error


def _tensor_map(signature: Any, side: str) -> dict[str, int]:
    entries = (getattr(signature, side)(at) for at in range(getattr(signature, f"{side}Length")()))
    return dict(sorted((text(entry.Name()), entry.TensorIndex()) for entry in entries))
