"""Run directories.

`directory` creates one and publishes artifacts, and `manifest` records the run. `verify`, `compare`
and `rerun` read stored runs of any release.
"""
