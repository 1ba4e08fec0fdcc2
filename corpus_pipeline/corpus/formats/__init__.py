"""Parsers that turn a file's bytes into batches of documents, as `options.ReadOptions` asks.

`signatures` first checks that a file is what it claims to be. `blocks` splits a file of lines into
blocks of whole records, which `plain_text` and `json_lines` parse. `json_values` (JSON that spans
lines) and `delimited` (CSV, TSV) stream one record at a time, and `columnar` reads Parquet and
Arrow, with `parquet_pages` for huge pages. All of them return `batches.Batch`, whose `kept_values`
get their types in `field_table`.

`json_records` defines a record's text, and `advice` writes the message when there is none.
`json_kernel` and `utf8_kernel` are the compiled fast paths for large blocks.
"""
