"""Tokenizer files in and out, and encoding with them."""
