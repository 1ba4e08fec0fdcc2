# The readers, trainers and writers that ../every_stage.yml does not reach.
stages:
  hindi: {kind: load, path: "builtin:hindi", document_per: paragraph, max_bytes: 30kB}
  english: {kind: load, path: "builtin:english", document_per: paragraph}
  jsonl: {kind: load, path: "builtin:records", keep_fields: [id, language]}
  parquet: {kind: load, path: records.parquet, keep_fields: [id]}
  csv: {kind: load, path: records.csv, keep_fields: [id]}
  chat: {kind: load, path: chat.jsonl, text_field: messages.content, on_bad_record: skip}
  parallel:
    kind: load
    for_each: {language: [hindi, english]}
    path: builtin:parallel/${language}.txt
    document_per: line
  replaced: {kind: clean, input: jsonl, normalize: nfc, replace: {'\d+': "0"}, min_document_bytes: 200}
  mixed: {kind: mix, inputs: [hindi, english]}
  base: {kind: train_bpe, input: english, vocab_size: 400, pattern: gpt2, special_tokens: ["<e>"]}
  superwords: {kind: train_bpe, input: hindi, vocab_size: 600, superwords_from: 500}
  superwords_qwen: {kind: train_bpe, input: jsonl, vocab_size: 700, superwords_from: 400, pattern: qwen35}
  extended: {kind: train_bpe, input: hindi, base: base, vocab_size: 500}
  by_script: {kind: train_bpe, input: mixed, base: base, vocab_size: 500, scripts: [Devanagari]}
  balanced: {kind: train_bpe, input: mixed, vocab_size: 600, balance_on: [parallel]}
  characters: {kind: train_bpe, input: english, vocab_size: 400, style: sentencepiece}
  more_characters: {kind: train_bpe, input: mixed, base: characters, vocab_size: 500, scripts: [Devanagari]}
  model: {kind: export, input: more_characters, format: sentencepiece}
  budget: {kind: sample, input: english, tokens: 1k, tokenizer: base}
  packed: {kind: tokenize, input: mixed, tokenizer: base, eod: "<e>", pack_to: 128, shuffle: true}
  llmc: {kind: tokenize, input: jsonl, tokenizer: base, bos: "<e>", format: llmc, max_document_tokens: 99}
  changes: {kind: evaluate, tokenizers: [base, by_script], baseline: base, inputs: [parallel], parallel: true}
  with_fields: {kind: export, input: csv, format: jsonl}
  ranks: {kind: export, input: base, format: tiktoken}
