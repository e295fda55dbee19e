"""Timing runs, ours and those of other runtimes."""
