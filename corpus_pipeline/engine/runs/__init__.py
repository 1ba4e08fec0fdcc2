"""Run directories.

`directory` creates one and publishes artifacts, and `manifest` records the run. `verify` and
`compare` read stored runs of any release.
"""
