"""Parquet and Arrow: `files` decodes tables, and `columns` takes the documents out of them."""
