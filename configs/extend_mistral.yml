# yaml-language-server: $schema=schema.json
# Teach Mistral 7B's tokenizer Hindi. Text without Devanagari keeps its ids. For Llama 2, Gemma or
# Sarvam, change base and vocab_size. Needs the network, and the extra `sentencepiece`.
vars:
  base: mistralai/Mistral-7B-v0.1
  corpus: builtin:hindi
  english: builtin:english
  vocab_size: 32700  # the base's tokens and 700 more, which is all that the sample supports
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
  model:  # tokenizer.model, for sentencepiece and llama.cpp
    kind: export
    input: extended
    format: sentencepiece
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
