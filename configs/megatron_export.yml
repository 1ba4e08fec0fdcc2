# yaml-language-server: $schema=schema.json
# Write a corpus as a Megatron dataset, shuffled, with a token after each document. Then:
#   corpus-pipeline inspect runs/megatron_export/latest/dataset \
#     --tokenizer runs/megatron_export/latest/tokenizer
vars:
  corpus: builtin:records/sample.jsonl
  text_field: text
  eod: "<|endoftext|>"

stages:
  corpus:
    kind: load
    path: ${corpus}
    text_field: ${text_field}
  dataset:
    kind: tokenize
    input: corpus
    tokenizer: tokenizer
    format: megatron
    eod: ${eod}
    shuffle: true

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
    special_tokens:
      - ${eod}
