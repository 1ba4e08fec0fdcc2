"""Salts, which keep a stage's random choices independent of those made earlier with its seed.

A holdout has only documents whose hash is low. A second split that tested the same hash would
therefore hold out all of them again, and none of the others.
"""

import hashlib
from typing import Any

from pydantic import PrivateAttr

from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Stage, Upstream


def salted(seed: int, salt: int) -> int:
    """Return the seed to draw with. Without a salt, it is the config's own."""
    if not salt:
        return seed
    return int.from_bytes(hashlib.sha256(b"%d/%d" % (seed, salt)).digest()[:7], "little")


class TextDraw(Stage):
    """A stage that may choose documents by a seeded hash of their text."""

    _text_salts: dict[str, int] = PrivateAttr({})

    @property
    def hashes_text(self) -> bool:
        return True

    def draw_seed(self, corpus: str) -> int:
        return salted(self.seed, self._text_salts.get(corpus, 0))

    def salt_draws(self, upstream: Upstream) -> None:
        """A corpus's salt is the number of earlier stages that hashed its text with this seed.

        Each source of a mix has its own, so that adding one leaves the others' draws alone.
        """
        for corpus in self.document_inputs() if self.hashes_text else ():
            self._text_salts[corpus] = len(
                {
                    stage_of(reference)
                    for reference, stage in upstream(corpus).items()
                    if isinstance(stage, TextDraw) and stage.hashes_text and stage.seed == self.seed
                }
            )

    def keyed_settings(self) -> dict[str, Any]:
        salts = list(self._text_salts.values())
        return super().keyed_settings() | ({"text_salts": salts} if any(salts) else {})
