"""Which tokenizers can be compared by their token counts."""

# With a higher unknown-token rate, a low token count only shows that text was lost.
MAX_UNKNOWN = 0.001
