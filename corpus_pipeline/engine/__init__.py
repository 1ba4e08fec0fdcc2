"""Planner, runner, cache, run directories and executors."""
