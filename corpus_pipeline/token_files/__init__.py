"""Megatron and other formats of token files."""
