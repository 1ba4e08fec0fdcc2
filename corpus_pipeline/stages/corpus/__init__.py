"""Stages that return a corpus. `load` reads files, and the others select or rewrite documents.

`base` has the bookkeeping of those with one input. `sample` and `mix` share `budgets`, and draw
from `pools`, which measure a corpus in bytes or tokens.
"""

KINDS = ("load", "sample", "truncate", "split", "mix", "filter", "clean")
