"""From users' files to batches of documents.

`listing` finds the files, `pieces` cuts them into units of work and reads each with the module for
its format, and `storing` writes the batches as shards.
"""
