# yaml-language-server: $schema=schema.json
# One tokenizer for Hindi, English and code, trained on a mixture with exact byte shares and
# measured on held-out text of each kind.
vars:
  hindi: builtin:hindi
  english: builtin:english
  code: builtin:code
  vocab_size: 2000  # the sample is too small for this, so the run warns

stages:
  corpus:
    for_each:
      hindi:
        source: ${hindi}
      english:
        source: ${english}
      code:
        source: ${code}
    kind: load
    path: ${source}
    document_per: paragraph
  unique:
    for_each:
      text: [hindi, english, code]
    kind: clean
    input: corpus-${text}
    dedup: true
  parts:
    for_each:
      text: [hindi, english, code]
    kind: split
    input: unique-${text}
    holdout: 0.1
  mixture:
    kind: mix  # with no `bytes`, as large as it can be without repeating a source
    weights:
      parts-hindi.train: 70
      parts-english.train: 20
      parts-code.train: 10
  bpe:
    kind: train_bpe
    input: mixture
    vocab_size: ${vocab_size}
    special_tokens: ["<|endoftext|>"]
  quality:
    kind: evaluate
    tokenizers: [bpe]
    inputs: [parts.holdout]
  dataset:
    kind: tokenize
    input: mixture
    tokenizer: bpe
    eod: "<|endoftext|>"
    shuffle: true
  report:
    kind: report

checks:
  - metric: quality.bpe.parts.holdout.bytes_per_token
    min: 1.5
