# yaml-language-server: $schema=schema.json
# Teach GPT-2's tokenizer Hindi. Text without Devanagari keeps its ids, and extended/new_tokens.json
# lists the old ids that encode each new token. Needs the network, for GPT-2.
vars:
  base: openai-community/gpt2
  corpus: builtin:hindi
  english: builtin:english
  vocab_size: 52257  # the base's tokens and 2,000 more, too many for the sample, so the run warns
  scripts: [Devanagari]

stages:
  base:
    kind: load_tokenizer
    hub: ${base}
  corpus:
    kind: load
    path: ${corpus}
    document_per: paragraph
  parts:
    kind: split
    input: corpus
    holdout: 0.1
  english:
    kind: load
    path: ${english}
    document_per: paragraph
  extended:
    kind: train_bpe
    input: parts.train
    base: base
    vocab_size: ${vocab_size}
    scripts: ${scripts}
  scores:
    kind: evaluate
    tokenizers:
      - base
      - extended
    baseline: base
    inputs:
      - parts.holdout
      - english
  report:
    kind: report

checks:
  # What the model already knows must be untouched.
  - metric: scores.extended.english.changed_documents
    max: 0
