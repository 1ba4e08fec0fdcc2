"""Scripts that a suite runs in a fresh process, most of them in a peer's own environment."""
