# yaml-language-server: $schema=schema.json
# Teach GPT-2's tokenizer Hindi. Its 50,257 ids keep their meaning, and extended/new_tokens.json
# lists the old ids that spell each new token. Needs the network, for GPT-2.
vars:
  base: openai-community/gpt2
  corpus: builtin:hindi
  english: builtin:english
  vocab_size: 52257  # the base's tokens and 2,000 more
  pattern: o200k  # GPT-2's own pattern cuts Hindi words at every vowel sign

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
    pattern: ${pattern}
  scores:
    kind: evaluate
    tokenizers:
      - base
      - extended
    inputs:
      - parts.holdout
      - english
  report:
    kind: report

checks:
  # Another pattern cuts English a little differently. It must not cost much.
  - metric: scores.extended.english.tokens_per_word
    max:
      metric: scores.base.english.tokens_per_word
      times: 1.02
