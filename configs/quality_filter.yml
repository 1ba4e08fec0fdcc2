# yaml-language-server: $schema=schema.json
# See what is in a corpus, filter it by quality, remove near duplicates, and write token files.
# Open the report to choose the thresholds: a new one measures nothing again. See docs/quality.md.
vars:
  text: [builtin:hindi, builtin:english, builtin:code]
  min_words: 15
  vocab_size: 1000  # fits the sample; a real corpus supports 32000 or more

stages:
  raw:
    kind: load
    path: ${text}
    document_per: paragraph
  measured:
    kind: annotate
    input: raw
    stop_words: [के, में, है, की, और, से, का, को, एक, हैं, पर, the, be, to, of, and, that, have, with]
  overview:
    kind: profile
    input: measured
    by: stats.script
  good:
    kind: filter
    input: measured
    where:  # for paragraphs; docs/quality.md has thresholds for whole web pages
      stats.words: {min: "${min_words}"}
      stats.script: [Devanagari, Latin]
      stats.alphabetic_share: {min: 0.8}
      stats.stop_words: {min: 2}
      stats.duplicate_line_share: {max: 0.3}
      stats.repeated_5gram_share: {max: 0.15}
  rejects:
    kind: export
    input: good.dropped
    format: jsonl

  unique:
    kind: near_dedup
    input: good
  parts:
    kind: split
    input: unique
    holdout: 0.1
  bpe:
    kind: train_bpe
    input: parts.train
    vocab_size: ${vocab_size}
    special_tokens: ["<|endoftext|>"]
  dataset:
    for_each:
      part: [train, holdout]
    kind: tokenize
    input: parts.${part}
    tokenizer: bpe
    eod: "<|endoftext|>"
  report:
    kind: report

checks:
  - metric: good.bytes
    min: {metric: raw.bytes, times: 0.5}
