"""Runs a stage's tasks, and returns their results in order.

`local` uses this machine and `cluster` uses Dask. `tasks` makes a task survive a crash on either.
"""
