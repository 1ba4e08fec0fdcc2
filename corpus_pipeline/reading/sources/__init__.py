"""Finding and opening input files.

1. `listing` expands a config's paths into `files.SourceFile`s, with `walking` for local paths and
   `remote` for URLs. `selection` decides which are read, and `overlaps` refuses copies.
2. `streams` opens, decompresses and decodes a file, and `signatures` checks that it is what its
   name says. A remote file comes through `download`, and `retries` repeats failed requests.

`urls` keeps credentials out of messages. The remote modules are imported only for a URL.
"""
