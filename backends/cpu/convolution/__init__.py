"""Ops that slide a window: packing their weights, choosing their tiles, and running them in chains."""
