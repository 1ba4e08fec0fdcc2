# yaml-language-server: $schema=schema.json
# Count the tokens in a JSON Lines file. The totals are in counts/token_byte_counts.json.
# For your own file: --set vars.corpus=data/train.jsonl --set vars.text_field=content
vars:
  corpus: builtin:records/sample.jsonl
  text_field: text

stages:
  corpus:
    kind: load
    path: ${corpus}
    text_field: ${text_field}
  counts:
    kind: count
    input: corpus
    tokenizer: tokenizer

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
