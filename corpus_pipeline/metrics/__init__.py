"""All measuring. Nothing here knows of stages or of how a figure is shown.

`token_counts` counts ids, and `distributions` compares counts. An evaluation starts in `tally`,
which encodes each shard and calls `whole_words` and `round_trip`. `evaluation` turns the tallies
into metrics, with intervals from `bootstrap`, and `ranking` orders tokenizers by them. For the
report, `profiles` reduces counts to the little that it draws, `size_steps` prices vocabulary size,
and `accounts` balances a corpus stage's documents.
"""
