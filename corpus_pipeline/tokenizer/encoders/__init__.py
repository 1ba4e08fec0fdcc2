"""Text to ids, for any tokenizer.

`encoder` is the way in, and chooses the first of three encoders that can run a tokenizer:

- `compiled` runs the BPE that `eligibility` accepts, over bytes or over characters. It extracts
  added tokens and normalizes (`preprocessing`, `find_spans`), and passes the text to `bpe.encode`
  with the tables from `bpe_tables`.
- `word_by_word` splits text at white space, and asks the reference only about new words.
- `huggingface` adapts Hugging Face `tokenizers`, and `sentencepiece` the library of that name. One
  of them is the reference, whose ids the others produce.

`template` puts tokens around documents. `strings` and `utf8` feed Python strings to an encoder on
all cores. `dropped_bytes` measures the text that gets no token.
"""
