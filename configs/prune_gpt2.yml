# yaml-language-server: $schema=schema.json
# Shrink GPT-2's vocabulary to what a corpus needs. pruned/id_map.json says which of a model's
# embedding rows to keep. Needs the network, for GPT-2.
vars:
  base: openai-community/gpt2
  corpus: builtin:english  # only enough to try it; use megabytes of your own text
  vocab_size: 25000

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
  pruned:
    kind: prune_tokenizer
    input: base
    corpus: parts.train
    vocab_size: ${vocab_size}
  scores:
    kind: evaluate
    tokenizers:
      - base
      - pruned
    inputs:
      - parts.holdout
  report:
    kind: report

checks:
  # The smaller vocabulary must not cost many more tokens on text that it has not seen.
  - metric: scores.pruned.parts.holdout.tokens_per_word
    max:
      metric: scores.base.parts.holdout.tokens_per_word
      times: 1.1
