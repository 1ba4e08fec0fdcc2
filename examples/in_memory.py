"""Train a tokenizer on strings, use it, save it and load it again, with no config.

python examples/in_memory.py TEXT_FILE FOLDER
"""

import sys

from corpus_pipeline import Tokenizer, train_bpe

text_file, folder = sys.argv[1:]

with open(text_file, encoding="utf-8-sig") as lines:  # any iterable of strings, read once
    tokenizer = train_bpe(lines, vocab_size=500, special_tokens=["<|endoftext|>"])
tokenizer.save(folder)

tokenizer = Tokenizer.load(folder)
with open(text_file, encoding="utf-8-sig") as lines:
    print(f"{tokenizer.count(lines):,} tokens, with a vocabulary of {tokenizer.vocab_size:,}")

for ids in tokenizer.encode_batch(["नमस्ते दुनिया", "Hello, world"]):
    print(tokenizer.decode(ids), ids.tolist())
