"""BPE encoding, over bytes or over characters, of text that is split into words.

`word_encoder` is the way in. `look_up` writes the ids of the words that are in the table of
`known_words`, which all threads share. For a new word, `character_merges` makes the initial
symbols, and `merge_words` merges those by the table in `merge_ranks`. `buffers` holds the output.
"""
