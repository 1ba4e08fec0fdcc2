# yaml-language-server: $schema=schema.json
# From raw Hindi text to a tokenizer, token files and a report. For real data:
#   corpus-pipeline run configs/hindi_bpe.yml --set vars.corpus=data/hi --set vars.vocab_size=32000
vars:
  corpus: builtin:hindi  # a small model-written sample that ships in the package
  vocab_size: 2000  # the sample is too small for this, so the run warns

stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.05
  budget:
    kind: sample
    input: parts.train
    bytes: 1GB
    when_short: keep
  clipped:
    kind: truncate
    input: budget
    max_document_bytes: 100kB
  bpe:
    kind: train_bpe
    input: clipped
    vocab_size: ${vocab_size}
    special_tokens: ["<|endoftext|>"]
  counts:
    kind: count
    input: parts.holdout
    tokenizer: bpe
  dataset:
    kind: tokenize
    input: parts.train
    tokenizer: bpe
    eod: "<|endoftext|>"
  report:
    kind: report

checks:
  - metric: counts.bytes_per_token
    min: 2
