# yaml-language-server: $schema=schema.json
# Train a tokenizer on a known mixture, and then recover the mixture from its merges alone. Code is
# a candidate too, but was not in the mixture. For a published tokenizer, use load_tokenizer in
# place of `text` and `bpe`, and give a megabyte or more of each candidate.
stages:
  hindi:
    kind: load
    path: builtin:hindi
    document_per: paragraph
  english:
    kind: load
    path: builtin:english
    document_per: paragraph
  code:
    kind: load
    path: builtin:code
    document_per: paragraph
  text:
    kind: mix
    weights: {hindi: 0.7, english: 0.3}
    bytes: 1MB
    when_short: repeat
  bpe:
    kind: train_bpe
    input: text
    vocab_size: 1000
  mixture:
    kind: infer_mixture
    tokenizer: bpe
    inputs: [hindi, english, code]
  report:
    kind: report

checks:
  - metric: mixture.hindi.share
    min: 0.69
    max: 0.71
  - metric: mixture.code.share
    max: 0.01
