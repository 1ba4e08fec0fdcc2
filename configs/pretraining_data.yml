# yaml-language-server: $schema=schema.json
# Pretraining data that is specified in tokens and can be traced back to its records: filter and
# clean, remove boilerplate, deduplicate, decontaminate, split, and only then mix to a budget and
# write Megatron and Parquet files. See docs/pretraining-data.md.
vars:
  records: builtin:records  # with the fields id and language
  library: [builtin:hindi, builtin:english]  # a second source, whose copy of a text is preferred
  exams: builtin:english/science-a-pond-in-winter.txt  # part of the library, so it has leaked
  tokens: 20k
  vocab_size: 900  # fits the sample; a real corpus supports 32000 or more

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
  tidy:
    kind: clean
    input: chosen
    dedup: true
  library:
    kind: load
    path: ${library}
    document_per: paragraph
  exams:
    kind: load
    path: ${exams}
    document_per: paragraph

  trimmed:
    kind: remove_repeated_lines  # before near_dedup, since boilerplate hides copies
    input: tidy
    min_documents: 100
  unique-books:
    kind: near_dedup
    input: library
  unique-web:
    kind: near_dedup
    input: trimmed
    against: [library]  # of two copies, the book's stays
  safe:
    for_each:
      source: [web, books]
    kind: decontaminate
    input: unique-${source}
    against: [exams]
  parts:
    for_each:
      source: [web, books]
    kind: split
    input: safe-${source}
    holdout: 0.2

  everything:
    kind: mix  # with no budget and no temperature, all of each input
    inputs: [parts.train]
  bpe:
    kind: train_bpe
    input: everything
    vocab_size: ${vocab_size}
    special_tokens: ["<|endoftext|>"]

  train:
    kind: mix
    inputs: [parts.train]
    temperature: 1.5
    tokens: ${tokens}
    tokenizer: bpe
    when_short: repeat
  holdout:
    kind: mix
    inputs: [parts.holdout]
  dataset:
    for_each:
      part: [train, holdout]
    kind: tokenize
    input: ${part}
    tokenizer: bpe
    eod: "<|endoftext|>"
    shuffle: true
    document_index: true
  table:
    kind: tokenize
    input: train
    tokenizer: bpe
    eod: "<|endoftext|>"
    shuffle: true
    format: parquet
  report:
    kind: report

checks:
  - metric: train.parts-web.train.repeats
    max: 4
