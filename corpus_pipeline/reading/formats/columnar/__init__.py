"""Parquet and Arrow: `files` decodes small tables, and `columns` takes the documents out of them.

A Parquet page that is too large for memory goes through `parquet_pages` and `snappy_kernel`.
"""
