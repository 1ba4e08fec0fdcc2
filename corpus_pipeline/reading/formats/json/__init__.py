"""JSON Lines, and JSON that spans lines (`values`).

`records` defines what makes a line or a parsed value a document. On a large block, `lines` runs the
compiled `kernel`, which reads `tokens` and leaves every unusual line to `records`.
"""
