"""Generated text that dwells on the places where patterns differ."""

import random
from itertools import pairwise

from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.scanner import scan

FRAGMENTS = [
    *"aabstmdXSTLǅʰéЖжकिं्हあ語𐐀𐐨ſK",  # letters of each case and width, and marks
    *"0123४²𝟘Ⅷ",
    *"      \t\n\n\r\x0b\x85\xa0\u2028\u3000",
    *"''./!-“।😀\x00\x1c\u200c\u200d\u0301\ufe0f",
    *["'s", "'T", "'re", "'Ve", "'ll", "'l", "'ſ", "\r\n", "the", " the", "HTTP", "1999", "    "],
]

documents = st.lists(
    st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=60).map("".join),
    max_size=5,
)


def random_documents(count, seed=0, extra=()):
    """Each draws on a few fragments only, so that long runs and rare neighbours both occur."""
    chance = random.Random(seed)
    return [
        "".join(
            chance.choices(
                chance.sample([*FRAGMENTS, *extra], chance.choice([2, 3, 5, 8, 30])),
                k=chance.choice([0, 3, 20, 120]),
            )
        )
        for _ in range(count)
    ]


def words_of(texts, pattern):
    """The scanner's pre-tokens, as strings."""
    texts = texts if isinstance(texts, Texts) else Texts.of(texts)
    return [
        str(window.text.data[start:end], "utf-8")
        for window in scan(texts, pattern)
        for start, end in pairwise(window.offsets.tolist())
    ]
