"""Compiling a model ahead of time: cutting it into native partitions, and making a package of them."""
