"""Parts of an ONNX file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import onnx
from onnx import helper, numpy_helper

from onert_py.errors import UnsupportedError
from onert_py.ir import Array, Model
from onert_py.loaders.onnx.reader import fed_inputs
from onert_py.tools.editing.model_file import FileOperator, Key, ModelFile

_WEIGHTS_NEED_NOT_BE_INPUTS = 4
"""From this IR version on."""


class OnnxFile(ModelFile):
    suffix = "onnx"

    def __init__(self, content: bytes, loaded: Model) -> None:
        super().__init__(loaded)
        self._proto = onnx.ModelProto.FromString(content)
        graph = self._proto.graph
        self.operators = [
            FileOperator(node.op_type, list(_reads(node)), list(filter(None, node.output))) for node in graph.node
        ]
        self.inputs = [info.name for info in fed_inputs(graph)]
        self.outputs = [info.name for info in graph.output]

    def edited(
        self, operators: Iterable[int], inputs: Mapping[Key, Array], outputs: Sequence[Key], values: Mapping[Key, Array]
    ) -> bytes:
        old, kept = self._proto, list(operators)
        written = {key for at in kept for key in self.operators[at].outputs}
        needed = {*outputs, *(key for at in kept for key in self.operators[at].inputs)}
        names = {key: f"{key} (given)" if key in written else str(key) for key in inputs}
        weights = [self._inlined(tensor) for tensor in old.graph.initializer if tensor.name in needed]
        if sum(array.nbytes for array in self._constants(needed)) >= onnx.checker.MAXIMUM_PROTOBUF:
            raise UnsupportedError("its weights would not fit in one ONNX file")
        graph = helper.make_graph(
            [old.graph.node[at] for at in kept],
            old.graph.name or "part",
            [_declaration(names[key], array) for key, array in inputs.items()],
            [_declaration(str(key), values.get(key)) for key in outputs],
            weights,
            sparse_initializer=[each for each in old.graph.sparse_initializer if each.values.name in needed],
        )
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
        version = max(old.ir_version, _WEIGHTS_NEED_NOT_BE_INPUTS)
        model = onnx.ModelProto(ir_version=version, opset_import=old.opset_import, functions=old.functions, graph=graph)
        return model.SerializeToString()

    def _constants(self, keys: Iterable[Key]) -> list[Array]:
        operands = (self.loaded.tensors.get(key) for key in keys)
        return [operand.data for operand in operands if operand and operand.data is not None]

    def _inlined(self, tensor: onnx.TensorProto) -> onnx.TensorProto:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            return tensor
        return numpy_helper.from_array(self.loaded.tensors[tensor.name].tensor.data, tensor.name)


def _declaration(name: str, array: Array | None) -> onnx.ValueInfoProto:
    if array is None:
        return onnx.ValueInfoProto(name=name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """With all that its subgraphs read, some of which is their own."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from (name for inner in attribute.g.node for name in _reads(inner))
        yield from (info.name for info in attribute.g.output)
