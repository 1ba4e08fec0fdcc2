"""Documents: how they are stored and selected. Data passes through in this order.

texts                          a batch of documents in memory, as bytes and offsets
shards, fields, index          a stored corpus, its kept fields, and the list of its shards
edits                          dropping, shortening or rewriting the documents of one shard
excerpts, packing              documents with parts cut out, which copy no text until it is read
conditions, user_regex         the tests of `filter`, and users' regexes within their limits
cleaning                       the edits that `clean` makes
fingerprints                   a 128-bit hash of each document
sampling, selections           drawing documents up to a budget, without copying text
cut_copies                     the original of a document that a budget cut
writers                        JSON Lines, Parquet and plain text
"""
