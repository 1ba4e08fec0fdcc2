"""The compiled kernels: scanner, word table, trainer and encoder."""
