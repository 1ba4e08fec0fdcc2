# yaml-language-server: $schema=schema.json
# Which tokenizer should I use? Trains two patterns at three sizes, and measures all six on text
# that none of them saw. The answer is at the top of report/report.html.
# The gpt2 pattern is a poor one for Hindi, and the run warns of it.
vars:
  corpus: builtin:hindi
  vocab_sizes: [600, 1200, 1800]  # the sample is too small for this, so the run warns

stages:
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.1
  bpe:
    kind: train_bpe
    for_each:
      pattern: [o200k, gpt2]
      size: ${vocab_sizes}
    input: parts.train
    pattern: ${pattern}
    vocab_size: ${size}
  scores:
    kind: evaluate
    tokenizers:
      - bpe
    inputs:
      - parts.holdout
  report:
    kind: report
