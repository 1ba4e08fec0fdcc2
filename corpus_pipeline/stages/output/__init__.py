"""Stages that end a pipeline, and write files for people or for other tools.

`export` writes a corpus or a tokenizer in another format. `report` runs last, after the checks.
"""

KINDS = ("export", "report")
