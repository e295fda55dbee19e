"""The classes that LiteRT's programs call."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from onert_py.cache.facts import snapshot
from onert_py.entry_points import SharedModel
from onert_py.errors import ModelError
from onert_py.interface import misnamed
from onert_py.ir import Array
from onert_py.litert.errors import ModelValueError, OptionValueError, TensorValueError
from onert_py.litert.file import Details, ModelFile
from onert_py.litert.subgraph import Resources, Subgraph
from onert_py.options import MAX_THREADS
from onert_py.session import Placement, Session

if TYPE_CHECKING:
    from onert_py.exec.profile import Profile
    from onert_py.plugin import CustomKernel

_NO_DELEGATES = (
    "onert_py runs no delegates, so neither Coral nor an NPU; leave the delegate out and use a model that was not "
    "compiled for it. For a GPU, pass backends='opencl;cpu' to Interpreter"
)
_NO_REGISTERERS = (
    "onert_py passes over registerers of native kernels; a custom operator that it lacks can be written as a "
    "CustomKernel, and listed in custom_op_registerers"
)


class OpResolverType(enum.Enum):
    """All mean the same here: integer results are always those of LiteRT's reference kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class _DelegateError(OptionValueError, OSError):
    """Programs that fall back to the CPU catch OSError, for a missing library, or ValueError, for a missing device."""


def load_delegate(library: str, options: object = None) -> NoReturn:
    raise _DelegateError(f"Failed to load delegate from {library}: {_NO_DELEGATES}")


class Delegate:
    """Programs name it in annotations. None can be made."""

    def __init__(self, library: str, options: object = None) -> None:
        load_delegate(library, options)


class Interpreter:
    """The model is compiled by allocate_tensors(). `backends` is Session's; the flags for delegates do nothing."""

    _custom_kernels: Sequence[type[CustomKernel]] = ()
    _custom_ops: frozenset[str] = frozenset()

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        backends: str | Sequence[str] | None = None,
    ) -> None:
        if experimental_delegates:
            raise _DelegateError(_NO_DELEGATES)
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise OptionValueError(f"{experimental_op_resolver_type!r} is not one of onert_py.litert.OpResolverType")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise OptionValueError(f"num_threads must be a whole number of at least 1, not {num_threads!r}")
        self.experimental_compress_quantization_zero_points = experimental_compress_quantization_zero_points
        self._file = _opened(model_path, model_content)
        threads = min(num_threads or 1, MAX_THREADS)
        model = SharedModel(self._file.content)
        self._new_subgraph = partial(
            Subgraph,
            self._file,
            open_session=partial(Session, model, backends, threads, custom_kernels=self._custom_kernels),
            custom_ops=self._custom_ops,
            keeps_all=experimental_preserve_all_tensors,
        )
        self._resources = Resources()
        self._subgraphs: dict[int, Subgraph] = {}
        self._main = self._subgraph(0)

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise TensorValueError(f"a shape is a list of numbers, not {tensor_size!r}")
        self._main.resize(input_index, tuple(shape.tolist()), strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        return self._subgraph(subgraph_index).value(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view. Unlike LiteRT's, the view may be kept, and is live until its shape changes."""
        return partial(self._main.view, tensor_index)

    def invoke(self) -> None:
        self._main.invoke()

    def profile(self) -> Profile:
        """An invoke() that times each operation."""
        return self._main.profile()

    def placement(self) -> list[Placement]:
        """Where each compiled operation runs."""
        return self._main.placement()

    def reset_all_variables(self) -> None:
        """Resource variables too, which LiteRT leaves as they are."""
        self._resources.clear()
        for subgraph in self._subgraphs.values():
            subgraph.reset()

    def get_input_details(self) -> list[Details]:
        return list(map(self._main.details, self._file.inputs[0]))

    def get_output_details(self) -> list[Details]:
        return list(map(self._main.details, self._file.outputs[0]))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        return list(map(self._subgraph(subgraph_index).details, range(self._file.tensor_counts[subgraph_index])))

    def num_subgraphs(self) -> int:
        return len(self._file.tensor_counts)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._file.signatures.items()
        return {key: {side: list(names) for side, names in sides.items()} for key, sides in signatures}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = list(self._file.signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        return SignatureRunner(self, signature_key)

    # LiteRT marks these four as private, but tools that inspect models call them.

    def _get_ops_details(self) -> list[Details]:
        return list(map(self._get_op_details, range(self._file.reader.operator_count())))

    def _get_op_details(self, op_index: int) -> Details:
        return self._file.reader.operator_details(op_index)

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._subgraph(int(subgraph_index)).details(int(tensor_index))

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return deepcopy(self._file.signatures)

    def _subgraph(self, number: int) -> Subgraph:
        if number not in self._subgraphs:
            self._subgraphs[number] = self._new_subgraph(number, resources=self._resources)
        return self._subgraphs[number]


class InterpreterWithCustomOps(Interpreter):
    """A registerer may be a CustomKernel class. LiteRT's own kinds add native kernels, which cannot run here."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        from onert_py.plugin.custom import CustomKernel, op_types

        given = list(custom_op_registerers or ())
        self._custom_kernels = [x for x in given if isinstance(x, type) and issubclass(x, CustomKernel)]
        self._custom_ops = op_types(self._custom_kernels)
        if len(self._custom_kernels) < len(given):
            warnings.warn(_NO_REGISTERERS, stacklevel=2)
        super().__init__(**kwargs)


class SignatureRunner:
    def __init__(self, interpreter: Interpreter, signature_key: str | None) -> None:
        file = interpreter._file
        if signature_key is None or signature_key not in file.signatures:
            raise OptionValueError(f"Invalid signature_key {signature_key!r}; the model has {list(file.signatures)}")
        self._subgraph = interpreter._subgraph(file.signature_graphs[signature_key])
        self._inputs, self._outputs = file.signatures[signature_key].values()

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        self._set(inputs)
        self._subgraph.invoke()
        return {name: self._subgraph.hand_out(index) for name, index in self._outputs.items()}

    def profile(self, /, **inputs: Any) -> Profile:
        """A call that times each operation."""
        self._set(inputs)
        return self._subgraph.profile()

    def placement(self) -> list[Placement]:
        return self._subgraph.placement()

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}

    def _set(self, inputs: dict[str, Any]) -> None:
        if inputs.keys() != self._inputs.keys():
            raise TensorValueError(misnamed(inputs, self._inputs))
        for name, value in inputs.items():
            self._subgraph.resize(self._inputs[name], np.shape(value), strict=False)
        self._subgraph.allocate()
        for name, value in inputs.items():
            self._subgraph.borrow(self._inputs[name], value)


def _opened(path: str | os.PathLike[str] | None, content: bytes | None) -> ModelFile:
    if content and not path:
        if not isinstance(content, bytes | bytearray | memoryview):
            raise OptionValueError(f"model_content takes bytes, not {type(content).__name__}; a path is model_path")
        return ModelFile(bytes(content), "model_content")
    if content or not path:
        raise OptionValueError("give either model_path or model_content")
    try:
        return ModelFile(snapshot(Path(os.fsdecode(path))), os.fsdecode(path))
    except ModelError as error:
        raise ModelValueError(str(error)) from None
