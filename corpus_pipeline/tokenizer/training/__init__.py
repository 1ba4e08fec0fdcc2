"""Training a byte-level BPE tokenizer from word counts, wherever those come from.

`settings` turns the settings and an optional base into the tokenizer to start from and the patterns
to count words by. `training` runs one phase for each pattern, and `phases` connects a phase to the
compiled trainer. `files` writes the tokenizer, its checkpoints and its compression curve.
"""
