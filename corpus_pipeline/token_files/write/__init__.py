"""From shards of text to token files, in the order that the `tokenize` stage takes.

1. `encoding` turns shards into `segments` of ids, adding the tokens that `bos_eod` looked up.
2. `shuffle`, if asked for, redistributes the documents among new segments.
3. `layout` decides from the documents' lengths which span of which segment goes into each file.
4. `writer` moves the spans into binary files, or `tables` into Parquet ones.
5. `tables` writes the document index, if it is asked for.
"""
