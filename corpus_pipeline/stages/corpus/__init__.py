"""Stages that return a corpus. `load` reads files, and the others select or rewrite documents.

`base` has the bookkeeping of those with one input. `sample` and `mix` share `budgets`, and draw
from `pools`, which measure a corpus in bytes or tokens. `joins` runs the three steps of those that
compare all documents with each other, and `against` is for those that read other corpora too.
`measuring` is for those that add fields, and `where` holds the tests that `filter` makes of them.
"""

KINDS = (
    "load",
    "sample",
    "truncate",
    "split",
    "mix",
    "annotate",
    "classify",
    "filter",
    "clean",
    "near_dedup",
    "remove_repeated_lines",
    "decontaminate",
)
