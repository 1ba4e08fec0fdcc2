"""Stages that train or load a tokenizer."""

KINDS = ("count_words", "train_bpe", "load_tokenizer")
