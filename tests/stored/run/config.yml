name: stored
vars:
  corpus: /tmp/example/data
stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.3
  budget:
    kind: sample
    input: parts.train
    bytes: 5kB
  bpe:
    kind: train_bpe
    input: budget
    vocab_size: 320
    special_tokens:
    - <|endoftext|>
  counts:
    kind: count
    input: parts.holdout
    tokenizer: bpe
  dataset:
    kind: tokenize
    input: budget
    tokenizer: bpe
    eod: <|endoftext|>
  report:
    kind: report
checks:
- metric: counts.bytes_per_token
  min: 2
