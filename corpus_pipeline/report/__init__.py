"""Metrics and their rendering."""
