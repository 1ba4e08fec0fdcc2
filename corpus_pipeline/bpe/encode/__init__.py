"""Byte-level BPE encoding of text that has been pre-tokenized into words.

`word_cache` looks each word up, and copies the ids of one that it has seen before. `word_encoder`
handles a new word: `character_merges` makes its initial symbols, and `merge_words` merges those by
the table in `merge_ranks`.
"""
