"""Decides what must run.

`probe` digests input files, `keys` turns a stage and its inputs into a cache key, and `planner`
looks the key up. `explanations` says why a stage runs, and `estimates` what it will cost.
"""
