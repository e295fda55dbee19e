"""Generating text with a language model. docs/language-models.md describes it."""

from onert_py.text.generator import Statistics, TextGenerator

__all__ = ["Statistics", "TextGenerator"]
