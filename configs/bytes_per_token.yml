# yaml-language-server: $schema=schema.json
# Bytes per token for each language, on a random sample of the same size from each.
# The figure turns a budget in tokens into one in bytes. It does not rank languages: a Devanagari
# letter takes three bytes, and a Latin one takes one.
# For data/hin and data/eng: --set vars.prefix=data/ --set 'vars.languages=[hin, eng]'
vars:
  prefix: "builtin:"
  languages: [hindi, english, code]
  bytes: 10kB

stages:
  corpus:
    kind: load
    for_each:
      language: ${languages}
    path: ${prefix}${language}
  budget:
    kind: sample
    for_each:
      language: ${languages}
    input: corpus-${language}
    bytes: ${bytes}
  counts:
    kind: count
    for_each:
      language: ${languages}
    input: budget-${language}
    tokenizer: tokenizer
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
