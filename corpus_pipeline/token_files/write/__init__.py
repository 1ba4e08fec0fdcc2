"""From shards of text to token files, in the order that the `tokenize` stage takes.

1. `encoding` turns shards into `segments` of ids, adding the tokens that `bos_eod` looked up.
2. `shuffle`, if asked for, redistributes the documents among new segments.
3. `layout` decides from the documents' lengths which span of which segment goes into each file.
4. `writer` copies the spans there and fills in the indexes.
"""
