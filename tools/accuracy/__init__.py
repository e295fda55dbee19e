"""Explaining results: what quantization costs, why another runtime differs, and how often a classifier is right."""
