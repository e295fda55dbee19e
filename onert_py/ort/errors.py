"""The exceptions that programs import from onnxruntime.capi.onnxruntime_pybind11_state."""

from onert_py.errors import BackendError, ExecutionError, InputError, ModelError, UnsupportedError

Fail = RuntimeException = ExecutionError
InvalidGraph = InvalidProtobuf = ModelError
NotImplemented = UnsupportedError
EPFail = BackendError


class NoSuchFile(ModelError):
    pass


class InvalidArgument(InputError, ValueError):
    """ONNX Runtime raises ValueError for a missing input."""
