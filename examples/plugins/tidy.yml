# corpus-pipeline run tidy.yml --plugin my_stages.py
stages:
  notes: {kind: load, path: notes.txt, document_per: line}
  calm: {kind: drop_shouting, input: notes, max_share: 0.3}
  masked: {kind: mask_numbers, input: calm}
  text: {kind: export, input: masked, format: jsonl}
  report: {kind: report}
