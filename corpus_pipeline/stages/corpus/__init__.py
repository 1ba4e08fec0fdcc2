"""Stages that return a corpus. `load` reads files, and the others select or rewrite documents.

`base` has the bookkeeping of those with one input, and `budgets` what `sample` and `mix` share.
"""

KINDS = ("load", "sample", "truncate", "split", "mix", "clean")
