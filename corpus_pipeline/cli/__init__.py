"""The command line: one module for each command, which `main` imports on demand.

`options` has the shared arguments, and `output/` prints results.
"""
