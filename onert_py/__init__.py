"""An on-device inference runtime that generates its own kernels."""

from pathlib import Path
from typing import TYPE_CHECKING

# In a checkout, backends/, compiler/ and tools/ lie beside this package; installing moves them inside.
_ROOT = Path(__file__).parent.parent
if (_ROOT / "setup.cfg").exists():
    __path__.append(str(_ROOT))

from onert_py.errors import (  # noqa: E402
    BackendError,
    ExecutionError,
    InputError,
    ModelError,
    OnertError,
    OptionError,
    UnsupportedError,
)
from onert_py.metadata import Metadata, TensorMetadata  # noqa: E402
from onert_py.session import Placement, Session, TensorInfo  # noqa: E402
from onert_py.stream import Stream  # noqa: E402
from onert_py.support.lazy_names import lazy_names  # noqa: E402

if TYPE_CHECKING:
    from onert_py import infer
    from onert_py.camera import Camera
    from onert_py.infer import tensorinfo
else:
    __getattr__ = lazy_names(__name__, infer="tensorinfo", camera="Camera", loaders="", ops="", plugin="", compiler="")

__version__ = "0.1.0"
__all__ = [
    "BackendError",
    "Camera",
    "ExecutionError",
    "InputError",
    "Metadata",
    "ModelError",
    "OnertError",
    "OptionError",
    "Placement",
    "Session",
    "Stream",
    "TensorInfo",
    "TensorMetadata",
    "UnsupportedError",
    "infer",
    "tensorinfo",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
