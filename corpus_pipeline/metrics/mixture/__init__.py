"""Inferring which text a BPE tokenizer was trained on, from the order of its merges.

`merge_counts` finds how often each merge fires on each candidate corpus. `inference` chooses the
merges to fit and judges the result, and `fitting` finds the shares and their intervals.
"""

MIN_EXPLAINED = 0.95  # with a lower share of the merges explained, a source seems to be missing
