"""Loops whose bodies are native, run as one launch."""
