"""Finding and opening input files.

1. `listing.find_files` expands a config's paths into `SourceFile`s (see `files`), with `walking`
   for local paths and `remote` for URLs.
2. `roles` classifies each file by its name, `selection` decides which are read and which are
   skipped, and `overlaps` warns of copies and joined splits.
3. `streams` opens, decompresses and decodes a file. A remote one comes through `download`, which
   requests it with `web` or `hub` and repeats failed requests as `retries` directs.

`urls` keeps credentials out of messages. The remote modules are imported only for a URL.
"""
