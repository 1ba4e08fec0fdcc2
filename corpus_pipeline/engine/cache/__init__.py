"""Keeps each stage's result under its key.

`store` has the layout and the locking, `digests` and `records` detect damage, and `trimming`
is the work of `gc`.
"""
