"""Keeps each stage's result under its key.

`store` has the layout and the locking, and `shard_store` the work that results share.
`digests`, `records` and `sealing` detect damage, and `trimming` is the work of `gc`.
"""
