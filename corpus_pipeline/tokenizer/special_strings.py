"""Special tokens' strings in a corpus, which are encoded as plain text unless a setting says so.

A file with `<|endoftext|>` between its stories is the usual source, and its owner rarely means that
as text. So the stages that encode count these strings, and warn of them.
"""

from functools import lru_cache

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.tokenizer.common import Warn
from corpus_pipeline.tokenizer.encoders.find_spans import StringFinder
from corpus_pipeline.tokenizer.vocabulary import Vocabulary
from corpus_pipeline.units import counted

_MAX_STRINGS = 10_000  # each takes kilobytes, and only reserved tokens are ever that many


def count_special_strings(vocabulary: Vocabulary, texts: Texts) -> int:
    return len(_finder(vocabulary).find(texts)) if vocabulary.special_ids else 0


@lru_cache(maxsize=8)
def _finder(vocabulary: Vocabulary) -> StringFinder:
    ids = sorted(vocabulary.special_ids)[:_MAX_STRINGS]
    return StringFinder(list(map(vocabulary.token_bytes, ids)))


def reported(found: int | None, warn: Warn) -> dict[str, float | None]:
    """Warn if any were found, and return the metric."""
    if found:
        warn(
            f"the text holds {counted(found, 'string')} of special tokens, encoded here as plain "
            "text, where transformers would give the token's id. If they are meant as tokens, set "
            "special_tokens_in_text: match. If they divide documents, set separator in load."
        )
    return {"special_token_strings": found}
