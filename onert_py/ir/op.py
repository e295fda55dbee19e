"""What every operation declares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from onert_py.ir.types import Array, Element, Shape

if TYPE_CHECKING:
    from onert_py.ir.graph import Graph


class Op(ABC):
    """The meaning of an operation. A subclass is a frozen dataclass whose fields are the attributes.

    `infer` and `evaluate` take one Tensor for each input, or None for an absent one, and raise ValueError to say
    why the inputs do not fit. An op with several outputs returns a list from both.
    """

    shape_inputs: ClassVar[tuple[int, ...]] = ()
    """The inputs whose values, and not just shapes, `infer` reads."""
    data_dependent: ClassVar[bool] = False
    """The output shapes are only known after evaluation, so there is no `infer`."""
    reads_values: ClassVar[bool] = True
    """False if the result follows from the input shapes alone."""
    outputs_alike: ClassVar[bool] = False
    """`check` applies to every output, and not only to the first."""
    pure: ClassVar[bool] = True
    """False if the op touches state or runs other code: it is then never folded, dropped or reordered."""
    aggregates: ClassVar[bool] = False
    """It combines many values into few."""
    keeps_values: ClassVar[bool] = False
    """The output is the first input's values, in the same order."""

    @property
    def infers_dims(self) -> bool:
        """Whether `infer` may be given Dims for extents. Otherwise it is called on numbers, for each new shape."""
        return type(self).infer.__module__.startswith("onert_py.")

    @property
    def computes_dims(self) -> bool:
        """Whether `evaluate_dims` serves, on short vectors of integers. The result is then short too."""
        return False

    @property
    def name(self) -> str:
        """The op type that kernels are registered under."""
        return type(self).__name__

    @property
    def label(self) -> str:
        """What users see."""
        return self.name

    @property
    def domain(self) -> str:
        return ""

    @property
    def version(self) -> int:
        return 1

    @property
    def subgraphs(self) -> Sequence[Graph]:
        """The graphs that this op calls."""
        return ()

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        """Raise ValueError if the op has no meaning for these types."""

    def check_calls(self, inputs: Sequence[Element], outputs: Sequence[Element]) -> None:
        """Raise ValueError if the subgraphs do not fit these types."""

    def infer(self, *inputs: Any, **_: Any) -> Shape | list[Shape]:
        """The output shape."""
        raise NotImplementedError(f"{self.name} must define infer() or be data_dependent")

    def evaluate_dims(self, *inputs: Any, **_: Any) -> Array | list[Array]:
        """As `evaluate`, on arrays of objects: Python's whole numbers, and Dims."""
        return self.evaluate(Element(np.dtype(object)), *inputs)

    @abstractmethod
    def evaluate(self, *out_then_inputs: Any, **_: Any) -> Array | list[Array]:
        """The right answer, in NumPy. The first argument is the Element of the first output.

        Results are cast to the declared types, and may be views of the inputs. Inputs are never written.
        """
