"""Salts, which keep a stage's random choices independent of those made earlier with its seed.

A holdout has only documents whose hash is low. A second split that tested the same hash would
therefore hold out all of them again, and none of the others.
"""

import hashlib
from typing import Any

from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Stage, Upstream


def salted(seed: int, salt: int) -> int:
    """Return the seed to draw with. Without a salt, it is the config's own."""
    if not salt:
        return seed
    return int.from_bytes(hashlib.sha256(b"%d/%d" % (seed, salt)).digest()[:7], "little")


class TextDraw(Stage):
    """A stage that may choose documents by a seeded hash of their text."""

    _salt: int = 0

    @property
    def hashes_text(self) -> bool:
        return True

    @property
    def draw_seed(self) -> int:
        return salted(self.seed, self._salt)

    def salt_draws(self, upstream: Upstream) -> None:
        """The salt is the number of earlier stages that hashed the text with this seed."""
        earlier = {
            stage_of(reference)
            for corpus in self.document_inputs()
            for reference, stage in upstream(corpus).items()
            if isinstance(stage, TextDraw) and stage.hashes_text and stage.seed == self.seed
        }
        self._salt = len(earlier) if self.hashes_text else 0

    def keyed_settings(self) -> dict[str, Any]:
        return super().keyed_settings() | ({"salt": self._salt} if self._salt else {})
