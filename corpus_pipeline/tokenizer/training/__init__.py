"""Training a BPE tokenizer from word counts, wherever those come from.

`plan` turns the `settings` and an optional base into the tokenizer to start from and the patterns
to count words by; `scripts` restricts what a base may learn. The caller counts with `counting`,
within the limits of `memory`. `training` then runs one of `phases` for each pattern: once, or for
several rounds of `balance`, whose input `parallel_text` checks. `characters` chooses the alphabet
of the SentencePiece style, and `files` writes the result.
"""
