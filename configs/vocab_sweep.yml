# yaml-language-server: $schema=schema.json
# Every vocabulary size under every pattern. Words are counted once for each pattern, so another
# size costs only its merges. The check gates every member of the family `counts`.
#   --set vars.corpus=data/hi --set 'vars.vocab_sizes=[8000, 16000, 32000, 64000]'
vars:
  corpus: builtin:hindi
  patterns: [o200k, cl100k]
  vocab_sizes: [500, 1000, 2000]  # the sample is too small for this, so the run warns
  min_bytes_per_token: 3

stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.1
  words:
    kind: count_words
    for_each:
      pattern: ${patterns}
    input: parts.train
    pattern: ${pattern}
  bpe:
    kind: train_bpe
    for_each:
      pattern: ${patterns}
      size: ${vocab_sizes}
    input: words-${pattern}
    vocab_size: ${size}
  counts:
    kind: count
    for_each:
      pattern: ${patterns}
      size: ${vocab_sizes}
    input: parts.holdout
    tokenizer: bpe-${pattern}-${size}
  report:
    kind: report

checks:
  - metric: counts.bytes_per_token
    min: ${min_bytes_per_token}
