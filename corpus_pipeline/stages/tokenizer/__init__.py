"""Stages that produce a tokenizer.

`count_words` counts a corpus's pre-tokens, `train_bpe` learns merges from those counts, and
`load_tokenizer` imports an existing tokenizer.
"""

KINDS = ("count_words", "train_bpe", "load_tokenizer")
