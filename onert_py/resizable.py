"""Resizing inputs past what the model declares, as LiteRT and onert allow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onert_py.interface import shapes_agree
from onert_py.ir import DYNAMIC, Shape
from onert_py.session import Session


class ResizableSession:
    """`open_session` takes Session's `input_shapes`, and `declared` holds the shapes that the file gives."""

    def __init__(self, open_session: Callable[..., Session], declared: Sequence[Shape | None]) -> None:
        self._open_session = open_session
        self._accepted = list(declared)
        self.latest: Session | None = None

    def fitting(self, shapes: Sequence[Shape]) -> Session:
        """A Session that takes these shapes: the latest, if it does."""
        fits = all(map(shapes_agree, shapes, self._accepted))
        if self.latest is None or not fits:
            accepted = list(map(self._widened, self._accepted, shapes))
            self.latest = self._open_session(input_shapes=None if fits else accepted)
            self._accepted = accepted
        return self.latest

    def adopt(self, session: Session | None, accepted: Sequence[Shape | None]) -> None:
        self.latest, self._accepted = session, list(accepted)

    def _widened(self, accepted: Shape | None, shape: Shape) -> Shape | None:
        """An extent that changes between runs becomes dynamic, so that it costs one more compilation and no further."""
        if accepted is None or shapes_agree(shape, accepted):
            return accepted
        if len(accepted) != len(shape):
            return shape
        varies = [old == DYNAMIC or (self.latest is not None and old != new) for old, new in zip(accepted, shape)]
        return tuple(DYNAMIC if is_dynamic else extent for is_dynamic, extent in zip(varies, shape))
