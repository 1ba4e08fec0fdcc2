"""Text to ids, for any tokenizer.

`encoder.open_encoder` is the way in. `huggingface` adapts Hugging Face `tokenizers`, which is the
reference: every other encoder must produce its ids. If `eligibility` accepts a tokenizer,
`compiled` encodes with kernels instead. It extracts added tokens and normalizes (`preprocessing`,
with the searches in `find_spans`), pre-tokenizes, and passes the words to `bpe.encode`.
"""
