"""Finding the original of a document that a byte budget cut short, if the corpus has both.

They have the same file and line, even after their text has been rewritten. So may other documents,
from a file of the same name or from one line of JSON, and the original is the one most like it.
"""

from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from corpus_pipeline.corpus.shards import Shard


class Cut(NamedTuple):
    document: int  # in its shard
    file: str
    line: int
    text: bytes


def cuts_in(shard: Shard) -> list[Cut]:
    if not len(which := shard.cut_documents()):
        return []
    origins, texts = shard.origins(which), map(bytes, shard.texts().take(which).views())
    files = [origins.names[file] for file in origins.files]
    return list(map(Cut, which.tolist(), files, origins.lines.tolist(), texts))


def originals_in(cuts: Sequence[Cut], shard: Shard) -> list[bytes]:
    """For each cut document, the text of its likeliest original in this shard, or else its own."""
    origins, found = shard.origins(), []
    for cut in cuts:
        files = [number for number, name in enumerate(origins.names) if name == cut.file]
        which = np.flatnonzero((origins.lines == cut.line) & np.isin(origins.files, files))
        texts = list(map(bytes, shard.texts().take(which).views())) if len(which) else []
        found.append(likeliest(cut, texts))
    return found


def likeliest(cut: Cut, texts: Sequence[bytes]) -> bytes:
    """The longer text that begins most like the cut one, and with at least half of it.

    Not all of it, since rewriting may treat the cut end otherwise.
    """
    size = len(cut.text)
    longer = (text for text in texts if len(text) > size)
    ranked = ((len(commonprefix([cut.text, text])), len(text), text) for text in longer)  # noqa: RUF071
    shared, _, text = max(ranked, default=(size, size, cut.text))
    return text if 2 * shared >= size else cut.text
