# yaml-language-server: $schema=schema.json
# Spend the last fifth of the vocabulary on tokens of up to four words, and compare the result with
# plain BPE of the same size on held-out text. For real data:
#   --set vars.corpus=data/hi --set vars.vocab_size=32000 --set vars.superwords_from=25600
vars:
  corpus: builtin:hindi
  vocab_size: 2000  # the sample is too small for this, so the run warns
  superwords_from: 1600
  sample: 500MB  # superwords take several times their text in memory

stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.1
  budget:
    kind: sample
    input: parts.train
    bytes: ${sample}
    when_short: keep
  plain:
    kind: train_bpe
    input: budget
    vocab_size: ${vocab_size}
    special_tokens: ["<|endoftext|>"]
  superwords:
    kind: train_bpe
    input: budget
    vocab_size: ${vocab_size}
    superwords_from: ${superwords_from}
    special_tokens: ["<|endoftext|>"]
  scores:
    kind: evaluate
    tokenizers:
      - plain
      - superwords
    inputs:
      - parts.holdout
  report:
    kind: report

checks:
  - metric: superwords.bytes_per_token
    min:
      metric: plain.bytes_per_token
      times: 1
