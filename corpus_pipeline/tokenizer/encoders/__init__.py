"""Text to ids, for any tokenizer.

`encoder` is the way in, and chooses the first of three encoders that can run a tokenizer:

- `compiled` runs the byte-level BPE that `eligibility` accepts. It extracts added tokens and
  normalizes (`preprocessing`, `find_spans`), pre-tokenizes, and passes the words to `bpe.encode`.
- `word_by_word` splits text at `safe_boundaries` (which uses `regex_pairs`), and asks the reference
  only about words that it has not seen.
- `huggingface` adapts Hugging Face `tokenizers`. It is the reference, whose ids the others produce.

`strings` and `utf8` feed Python strings to an encoder on all cores. `dropped_bytes` measures the
text that gets no token.
"""
