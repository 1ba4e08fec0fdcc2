"""All measuring. Nothing here knows of stages or of how a figure is shown.

`token_counts` counts ids, and `distributions` compares counts. An evaluation starts in `tally`,
which encodes each shard and calls `whole_words`, `round_trip` and `text_changes`. `evaluation`
turns the tallies into metrics, with intervals from `bootstrap`, and `ranking` orders tokenizers.
For the report, `profiles` reduces counts to the little that it draws, `size_steps` prices
vocabulary size, `boilerplate` finds tokens with few contexts, and `accounts` balances a corpus
stage's documents.
"""
