name: stored
vars:
  corpus: /tmp/example/data
stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  cleaned:
    kind: clean
    input: corpus
    normalize: nfc
    replace:
      ' +': ' '
    min_document_bytes: 400
    dedup: true
  chosen:
    kind: filter
    input: cleaned
    drop_regex: हिमालय
  parts:
    kind: split
    input: chosen
    holdout: 0.3
  mixed:
    kind: mix
    weights:
      parts.train: 3
      parts.holdout: 1
    bytes: 6kB
    when_short: repeat
  budget:
    kind: sample
    input: mixed
    bytes: 5kB
  clipped:
    kind: truncate
    input: budget
    max_document_bytes: 900
  bpe:
    kind: train_bpe
    input: clipped
    vocab_size: 320
    special_tokens:
    - <|endoftext|>
  ready:
    kind: configure_tokenizer
    input: bpe
    roles:
      eos: <|endoftext|>
  pruned:
    kind: prune_tokenizer
    input: bpe
    corpus: clipped
    vocab_size: 300
  counts:
    kind: count
    input: parts.holdout
    tokenizer: bpe
  dataset:
    kind: tokenize
    input: clipped
    tokenizer: ready
    eod: <|endoftext|>
    shuffle: true
  dataset_counts:
    kind: count
    input: dataset
  quality:
    kind: evaluate
    tokenizers:
    - bpe
    - pruned
    inputs:
    - parts.holdout
  text:
    kind: export
    input: clipped
    format: jsonl
  report:
    kind: report
checks:
- metric: counts.bytes_per_token
  min: 2
