"""Printing for terminals: tables and errors, the summary of a run, and `inspect`'s text."""
