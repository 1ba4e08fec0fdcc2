"""Stages that produce a tokenizer.

`count_words` counts a corpus's pre-tokens, `train_bpe` learns merges from those counts, and
`load_tokenizer` imports an existing tokenizer. `prune_tokenizer` removes tokens from either kind,
and `configure_tokenizer` adds the special tokens, roles and chat template that a model needs.
"""

KINDS = ("count_words", "train_bpe", "load_tokenizer", "configure_tokenizer", "prune_tokenizer")
