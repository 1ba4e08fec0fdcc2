"""Stages that measure tokenizers, corpora and token files."""

KINDS = ("count", "compare", "evaluate", "infer_mixture", "profile")
