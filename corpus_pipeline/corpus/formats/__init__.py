"""Parsers that turn a file's bytes into batches of documents, as `options.ReadOptions` asks.

`blocks` splits a file of lines into blocks of whole records, which `plain_text` and `json_lines`
parse. `json_values` (JSON that spans lines) and `delimited` (CSV, TSV) stream one record at a time,
and `columnar` reads Parquet and Arrow. All of them return `batches.Batch`. `json_records` defines
a JSON record's text, and the two kernels are the compiled fast paths for large blocks.
"""
