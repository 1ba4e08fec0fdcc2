# yaml-language-server: $schema=schema.json
# Train a tokenizer under which the same sentences cost the same in Hindi and in English, beside one
# that is trained on the text as it is. balanced/balance.json lists each round's weights and costs.
vars:
  hindi: builtin:hindi
  english: builtin:english
  # The same sentences in each language, one a line. Measure on other sentences than these.
  parallel_hindi: builtin:parallel/hindi.txt
  parallel_english: builtin:parallel/english.txt
  vocab_size: 1000

stages:
  hindi:
    kind: load
    path: ${hindi}
    document_per: paragraph
  english:
    kind: load
    path: ${english}
    document_per: paragraph
  parallel_hindi:
    kind: load
    path: ${parallel_hindi}
    document_per: line
  parallel_english:
    kind: load
    path: ${parallel_english}
    document_per: line
  text:
    kind: mix
    inputs: [hindi, english]
  plain:
    kind: train_bpe
    input: text
    vocab_size: ${vocab_size}
  balanced:
    kind: train_bpe
    input: text
    vocab_size: ${vocab_size}
    balance_on: [parallel_hindi, parallel_english]
  scores:
    kind: evaluate
    tokenizers: [plain, balanced]
    inputs: [parallel_hindi, parallel_english]
    parallel: true
  report:
    kind: report

checks:
  - metric: scores.balanced.parallel_english.tokens
    max:
      metric: scores.balanced.parallel_hindi.tokens
      times: 1.05
