"""Finding and opening input files.

`listing` turns a config's paths into `SourceFile`s (see `files`), with the help of `walking` for
local paths and `remote` for URLs. `streams` then opens, decompresses and decodes each one. `urls`
keeps credentials out of messages. Only `remote` and `streams` are slow to import.
"""
