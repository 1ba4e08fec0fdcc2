# Every kind of stage, each heavy one over several shards.
vars:
  hindi: builtin:hindi
  english: builtin:english
  tokenizer: ../stored/run/bpe
  tokens: ../stored/run/dataset
  model: ../curation/tiny_model.bin
stages:
  hindi: {kind: load, path: "${hindi}", document_per: paragraph}
  english: {kind: load, path: "${english}", document_per: paragraph, max_bytes: 20kB}
  records: {kind: load, path: "builtin:records", keep_fields: [id, language], cache_text: false}
  chosen: {kind: filter, input: records, where: {language: [hi, en]}, drop_regex: kettle}
  labelled: {kind: classify, input: records, path: "${model}", field: guess}
  measured: {kind: annotate, input: labelled, stop_words: [the, के]}
  overview: {kind: profile, input: measured, by: guess}
  wordy: {kind: filter, input: measured, where: {stats.words: {min: 30}, guess: {not: xx}}}
  rejects: {kind: export, input: wordy.dropped, format: jsonl}
  mixed: {kind: mix, weights: {hindi: 3, english: 1}, bytes: 100kB, when_short: repeat}
  cleaned: {kind: clean, input: mixed, strip_lines: true, dedup: true}
  unique: {kind: near_dedup, input: mixed, against: chosen, similarity: 0.6}
  with_menus: {kind: clean, input: mixed, replace: {"। ": "।\nmenu\n"}}
  trimmed: {kind: remove_repeated_lines, input: with_menus, min_documents: 2}
  trimmed_text: {kind: export, input: trimmed, format: jsonl}
  unseen: {kind: decontaminate, input: hindi, against: [parts.holdout]}
  by_field: {kind: split, input: records, by: id, holdout: 0.3}
  by_text: {kind: sample, input: hindi, bytes: 20kB, draw_by: text}
  parts: {kind: split, input: cleaned, holdout: 0.2}
  budget: {kind: sample, input: parts.train, bytes: 60kB}
  clipped: {kind: truncate, input: budget, max_document_bytes: 1kB}
  words: {kind: count_words, input: clipped}
  bpe: {kind: train_bpe, input: words, vocab_size: 500, special_tokens: ["<e>"], checkpoint_every: 400}
  old: {kind: load_tokenizer, path: "${tokenizer}"}
  ready: {kind: configure_tokenizer, input: bpe, roles: {eos: "<e>"}, pad_to_multiple_of: 8}
  pruned: {kind: prune_tokenizer, input: bpe, corpus: clipped, vocab_size: 400}
  by_tokens: {kind: mix, inputs: [chosen, english], temperature: 2, tokens: 2k, tokenizer: bpe, when_short: repeat}
  dataset: {kind: tokenize, input: parts.train, tokenizer: bpe, eod: "<e>", shuffle: true, tokens_per_file: 9000}
  old_tokens: {kind: load_tokens, path: "${tokens}"}
  counts: {kind: count, input: parts.holdout, tokenizer: bpe}
  dataset_counts: {kind: count, input: dataset}
  distance: {kind: compare, inputs: [counts, dataset_counts]}
  quality: {kind: evaluate, tokenizers: [bpe, old], inputs: [parts.holdout]}
  origins: {kind: infer_mixture, tokenizer: bpe, inputs: [hindi, english]}
  text: {kind: export, input: clipped, format: jsonl}
  report: {kind: report}
checks:
  - {metric: counts.bytes_per_token, min: 2}
