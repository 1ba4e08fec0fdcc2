"""Stages that return a corpus: `load` reads files, and the others select or rewrite documents."""

KINDS = ("load", "sample", "truncate", "split", "mix", "clean")
