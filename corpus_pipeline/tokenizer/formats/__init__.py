"""Tokenizer file formats. Each has one module, with its reader beside its writer.

`hub` downloads a tokenizer's files. `importing` detects their format and calls its reader,
and `transformers_folder` adds what the files beside it say, with `transformers_classes`. `locate`
does all of that for a name that a user typed. In the other direction, `exporting` calls a format's
writer, and `saving` writes into a user's folder.
"""
