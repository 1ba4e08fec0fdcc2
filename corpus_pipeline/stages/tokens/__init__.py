"""Stages that write or load token files."""

KINDS = ("tokenize", "load_tokens")
