"""Unicode normalisation of a batch."""

import unicodedata
from typing import Literal, cast

from corpus_pipeline.corpus.texts import Texts


def normalize_texts(texts: Texts, form: str | None) -> Texts:
    """`form` is nfc, nfd, nfkc or nfkd; None leaves the text alone."""
    if form is None:
        return texts
    name = cast(Literal["NFC", "NFD", "NFKC", "NFKD"], form.upper())
    return Texts.of(unicodedata.normalize(name, text) for text in texts.strings())
