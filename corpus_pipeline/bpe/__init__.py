"""Byte-pair encoding as compiled kernels, which work on pre-tokens and know no file format.

`train/` learns merges from counted pre-tokens, and `encode/` applies merges to produce token ids.
"""
