"""Running a compiled model: functions, the tensors they work on, and executors."""

from typing import TYPE_CHECKING

from onert_py.support.lazy_names import lazy_names

if TYPE_CHECKING:
    from onert_py.exec.execution import Execution, IExecutor
    from onert_py.exec.frame import Frame
    from onert_py.exec.function import FunctionSequence, HookFunction, IFunction, IHostFunction, NopFunction
    from onert_py.exec.memory import HOST, HostTensor, ITensor, Memory
    from onert_py.exec.observers import Observer
    from onert_py.exec.permute import IPermuteFunction
else:
    __getattr__ = lazy_names(
        __name__,
        execution="Execution IExecutor",
        frame="Frame",
        function="FunctionSequence HookFunction IFunction IHostFunction NopFunction",
        memory="HOST HostTensor ITensor Memory",
        observers="Observer",
        permute="IPermuteFunction",
    )

__all__ = [
    "HOST",
    "Execution",
    "Frame",
    "FunctionSequence",
    "HookFunction",
    "HostTensor",
    "IExecutor",
    "IFunction",
    "IHostFunction",
    "IPermuteFunction",
    "ITensor",
    "Memory",
    "NopFunction",
    "Observer",
]
