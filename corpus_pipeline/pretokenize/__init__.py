"""Pre-tokenization: splitting text into the pre-tokens ("words") that no BPE merge crosses.

`patterns` defines the regexes, and `parsing` checks those that users write. `scanner` runs the
known ones as compiled code: `character_classes` labels each byte, and `boundaries` turns the labels
into offsets. `word_counts` counts the distinct pre-tokens in a `word_table`, behind the
`recent_words` cache. Encoding uses the same scanner, and splits further at `junctions`.
`blanks` splits only at white space. `normalize` and `stripping` change text beforehand, by
replacing `spans`.
"""
