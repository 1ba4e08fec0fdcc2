"""Finding the documents that equal an earlier one, by their 128-bit fingerprints."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.fingerprints import fingerprints
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation.join import HASHES_FILE, Answers, Join, Links, Rows, read_answers


def save_fingerprints(shard: Shard, folder: Path) -> int:
    np.save(folder / HASHES_FILE, fingerprints(shard.texts()).T.copy())
    return shard.documents


class ExactJoin(Join):
    """Answers with the position of each duplicate."""

    def answer(self, rows: Rows, links: Links) -> Rows:
        return rows[links.repeats(), -1:]


def drop_documents(min_bytes: int | None, repeats: Sequence[Answers], shard: Shard) -> Edit:
    drop = {"too_short": shard.sizes() < min_bytes} if min_bytes else {}
    drop["duplicate"] = np.zeros(shard.documents, bool)
    drop["duplicate"][read_answers(repeats)[:, 0]] = True
    return Edit(drop)
