"""Parsers that turn a file's bytes into batches of documents, as `options.ReadOptions` asks.

`signatures` first checks that a file is what it claims to be, and `blocks` splits a file of lines
into blocks of whole records. The parsers are `plain_text`, `json/`, `delimited/` (CSV, TSV) and
`columnar/` (Parquet, Arrow). Each returns `batches.Batch`, whose `kept_values` get their types in
`field_table`. `advice` writes the message for a record without text, and `utf8_kernel` checks
large blocks.
"""
