"""One module per kind of stage: its settings and its work."""
