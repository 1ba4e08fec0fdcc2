# yaml-language-server: $schema=schema.json
# BPE as it is taught: no pattern, so merges cross words, and the pair seen first wins a tie.
# Writes the merges to pairs/pairs.json as {"left,right": id}, with ids 0 to 255 for the bytes.
vars:
  corpus: builtin:hindi
  vocab_size: 756  # 256 bytes and 500 merges

stages:
  corpus:
    kind: load
    path: ${corpus}
  bpe:
    kind: train_bpe
    input: corpus
    vocab_size: ${vocab_size}
    pattern: none
    tie_break: first_seen
  pairs:
    kind: export
    input: bpe
    format: pairs
  report:
    kind: report
