"""Parsers that turn a file's bytes into `batches.Batch`es, as `options.ReadOptions` asks.

The formats are `plain_text`, `json`, `delimited` (CSV, TSV) and `columnar` (Parquet, Arrow).
`blocks` splits a file of lines into blocks of whole records, and `utf8_kernel` checks them.
`field_table` gives `kept_values` their types.
"""
