# yaml-language-server: $schema=schema.json
# A Hindi tokenizer from Wikipedia, read straight from the Hugging Face Hub. Needs the network.
# For another language: --set vars.corpus=hf://datasets/wikimedia/wikipedia/20231101.mr
vars:
  corpus: hf://datasets/wikimedia/wikipedia/20231101.hi
  max_bytes: 1GB  # reading stops here, so a larger Wikipedia costs no more
  vocab_size: 32000

stages:
  corpus:
    kind: load
    path: ${corpus}
    max_bytes: ${max_bytes}
    shuffle_files: true
  parts:
    kind: split
    input: corpus
    holdout: 0.01
  bpe:
    kind: train_bpe
    input: parts.train
    vocab_size: ${vocab_size}
    pattern: indic
    special_tokens: ["<|endoftext|>"]
  counts:
    kind: count
    input: parts.holdout
    tokenizer: bpe
  report:
    kind: report
