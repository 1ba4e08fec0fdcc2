# yaml-language-server: $schema=schema.json
# How often each token occurs in two corpora, and how far the two distributions lie apart.
# See top_tokens.json in each count's folder, and difference/differences.json.
vars:
  first: builtin:english
  second: builtin:code

stages:
  first_corpus:
    kind: load
    path: ${first}
  second_corpus:
    kind: load
    path: ${second}
  first:
    kind: count
    input: first_corpus
    tokenizer: tokenizer
  second:
    kind: count
    input: second_corpus
    tokenizer: tokenizer
  difference:
    kind: compare
    inputs:
      - first
      - second
  report:
    kind: report

  # A small tokenizer is trained on the built-in text so that this runs offline. To use a model's
  # own, replace these two stages with:
  #   tokenizer:
  #     kind: load_tokenizer
  #     hub: openai-community/gpt2
  training_text:
    kind: load
    path:
      - builtin:hindi
      - builtin:english
      - builtin:code
  tokenizer:
    kind: train_bpe
    input: training_text
    vocab_size: 2000  # the sample is too small for this, so the run warns
