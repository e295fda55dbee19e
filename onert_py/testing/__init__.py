"""Checking backends against the reference, in your own tests."""

from onert_py.testing.comparison import BackendResult, Comparison, Divergence, Layer, compare

__all__ = ["BackendResult", "Comparison", "Divergence", "Layer", "compare"]
