"""Watching a run node by node."""

from __future__ import annotations

from collections.abc import Callable

from onert_py.ir import Array, Node, Operand

Values = Callable[[Operand], Array]
"""A fresh copy of one of the node's inputs or, once it has run, outputs. Only valid during the call."""


class Observer:
    """Hears of each compiled node that runs. Those of a subgraph come between the begin and end of their caller.

    Under the Parallel executor the calls come from several threads.
    """

    def node_begin(self, node: Node, values: Values) -> None:
        pass

    def node_end(self, node: Node, values: Values) -> None:
        """Called once the node's device has finished its work."""
