"""Byte-level BPE encoding of text that has been pre-tokenized into words.

`word_encoder` looks each word up, and copies the ids of one that it has seen before. A new word
becomes its initial symbols in `character_merges`, and `merge_words` merges those by the table in
`merge_ranks`.
"""
