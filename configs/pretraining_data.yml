# yaml-language-server: $schema=schema.json
# Pretraining data that is specified in tokens and can be traced back to its records: filter on a
# field, clean, mix to a budget, and write Megatron and Parquet files. See docs/pretraining-data.md.
vars:
  records: builtin:records
  tokens: 20k

stages:
  records:
    kind: load
    path: ${records}
    keep_fields: [id, language]
  chosen:
    kind: filter
    input: records
    where:
      language: [hi, en]
    drop_regex: '<\|endoftext\|>'
  web:
    kind: clean
    input: chosen
    replace:
      '[ \t]{2,}': ' '
    dedup: true
  books:
    for_each:
      language: [hindi, english]
    kind: load
    path: builtin:${language}
    document_per: paragraph

  everything:
    kind: mix  # with no budget and no temperature, all of each input
    inputs: [web, books]
  bpe:
    kind: train_bpe
    input: everything
    vocab_size: 2000
    special_tokens: ["<|endoftext|>"]

  mixture:
    kind: mix
    inputs: [web, books]
    temperature: 1.5
    tokens: ${tokens}
    tokenizer: bpe
    when_short: repeat
  parts:
    kind: split  # by the text's hash, so a repeated document stays on one side
    input: mixture
    holdout: 0.1
  dataset:
    for_each:
      part: [train, holdout]
    kind: tokenize
    input: parts.${part}
    tokenizer: bpe
    eod: "<|endoftext|>"
    shuffle: true
    document_index: true
  table:
    kind: tokenize
    input: parts.train
    tokenizer: bpe
    eod: "<|endoftext|>"
    shuffle: true
    format: parquet
  report:
    kind: report

checks:
  - metric: mixture.web.repeats
    max: 4
