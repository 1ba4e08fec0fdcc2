"""The names of a document's statistics, which a config needs before NumPy is imported."""

STOP_WORDS = "stop_words"
FIRST_NGRAM, LAST_TOP_NGRAM, LAST_NGRAM = 2, 4, 10
NGRAM_SHARES = tuple(
    f"top_{n}gram_share" if n <= LAST_TOP_NGRAM else f"repeated_{n}gram_share"
    for n in range(FIRST_NGRAM, LAST_NGRAM + 1)
)
NAMES = (
    "words",
    "mean_word_length",
    "script",
    "script_share",
    "alphabetic_share",
    STOP_WORDS,
    "lines",
    "duplicate_line_share",
    "finished_line_share",
    *NGRAM_SHARES,
)
