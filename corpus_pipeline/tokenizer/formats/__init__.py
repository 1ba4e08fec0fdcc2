"""Tokenizer file formats. Each has one module, with its reader beside its writer.

`files` and `hub` find a tokenizer's files. `importing` detects their format, calls its reader and
writes a tokenizer.json; `locate` does all of that for a name on the command line. In the other
direction, `exporting` reads a tokenizer.json and calls a format's writer.
"""
