"""Inferring which text a BPE tokenizer was trained on, from the order of its merges.

`merge_counts` finds how often each merge fires on each candidate corpus. `inference` chooses the
merges to fit and judges the result, and `fitting` finds the shares and their intervals.
"""
