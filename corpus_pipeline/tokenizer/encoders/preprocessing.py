"""What happens to documents before they are cut into words, on whole batches at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.find_spans import Spans, StringFinder, unsettled_spans
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.scanner import joined, scan
from corpus_pipeline.pretokenize.word_table import WordTable
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import LibraryEncoder

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Pieces:
    """Documents in pieces. Each piece is followed by an added token's id, or by NO_ID."""

    texts: Texts
    last_ids: NDArray[np.uint32]
    documents: Indices  # the one that each piece is part of

    @classmethod
    def of(cls, texts: Texts) -> "Pieces":
        return cls(texts, np.full(len(texts), NO_ID, np.uint32), np.arange(len(texts)))

    def take(self, which: NDArray[np.bool_]) -> "Pieces":
        return Pieces(self.texts.take(which), self.last_ids[which], self.documents[which])

    def cut(self, spans: Spans, ids: NDArray[np.uint32]) -> "Pieces":
        """Take the spans out of the text, and put the ids in their places."""
        piece, start, end = spans[:, :3].T
        starts = np.insert(self.texts.starts, piece + 1, end)
        texts = Texts(self.texts.data, starts, np.insert(self.texts.ends, piece, start))
        documents = np.insert(self.documents, piece, self.documents[piece])
        return Pieces(texts, np.insert(self.last_ids, piece, ids), documents)

    def with_prefix_space(self) -> "Pieces":
        filled = np.flatnonzero(self.texts.sizes)
        bare = filled[self.texts.data[self.texts.starts[filled]] != ord(" ")]
        spans = np.c_[bare, self.texts.starts[bare], self.texts.starts[bare]]
        spaces = Texts.of([" "]).take(np.zeros(len(bare), np.int64))
        return replace(self, texts=_replaced(self.texts, spans, spaces))


class AddedTokens:
    """The added tokens that the library looks for in one pass over the text."""

    def __init__(
        self, tokens: Sequence[dict[str, Any]], strings: Texts, match_special_tokens: bool
    ) -> None:
        self._ids = np.array([token["id"] for token in tokens], np.uint32)
        # A special token that counts as plain text still hides any token that overlaps it.
        self._active = np.array([match_special_tokens or not t["special"] for t in tokens], bool)
        self._fussy = np.array([t["lstrip"] or t["rstrip"] or t["single_word"] for t in tokens])
        wanted = self._active.any()
        self._finder = StringFinder(list(map(bytes, strings.views()))) if wanted else None

    def extract(self, pieces: Pieces, for_library: NDArray[np.bool_]) -> Pieces:
        """A token that looks at its neighbours marks its document in `for_library`."""
        if self._finder is None:
            return pieces
        spans = self._finder.find(pieces.texts)
        spans = spans[self._active[spans[:, 3]]]
        for_library[pieces.documents[spans[self._fussy[spans[:, 3]], 0]]] = True
        return pieces.cut(spans, self._ids[spans[:, 3]])


def normalizer(form: str | None) -> Callable[[Texts], Texts]:
    """The library's own normal form, for its versions differ on recent characters.

    It sees only the distinct stretches that could change, through a tokenizer whose ids are bytes.
    """
    if form is None:
        return lambda texts: texts
    singles = [bytes([byte]) for byte in range(256)]
    library = LibraryEncoder(ByteBpe(singles, [], {}, Pattern.named("none"), form).to_spec())

    def normalize(texts: Texts) -> Texts:
        spans = unsettled_spans(texts, form)
        if not len(spans):
            return texts
        written, which = _distinct(Texts(texts.data, spans[:, 1], spans[:, 2]))
        ids, sizes = library.encode(written)
        normal = Texts(ids.astype(np.uint8), sizes.cumsum() - sizes, sizes.cumsum())
        pairs = zip(written.views(), normal.views(), strict=True)
        changed = np.array([before != after for before, after in pairs])[which]
        return _replaced(texts, spans[changed], normal.take(which[changed]))

    return normalize


def _distinct(texts: Texts) -> tuple[Texts, Indices]:
    """The distinct texts, none of which is empty, and which of them each text is."""
    table = WordTable()
    rows = [table.rows(words) for words in scan(texts, Pattern.named("none"))]
    return table.contents()[0], np.unique(np.concatenate(rows), return_inverse=True)[1]


def _replaced(texts: Texts, spans: Spans, replacements: Texts) -> Texts:
    if not len(spans):
        return texts
    # Packing comes first because the texts may be a small selection from a large shard.
    document, sizes = spans[:, 0], texts.sizes
    packed_ends = sizes.cumsum()
    start, end = (spans[:, 1:3] + (packed_ends - texts.ends)[document, None]).T
    total = int(packed_ends[-1])
    parts = Texts(
        np.concatenate([joined(texts), replacements.data]),
        np.r_[0, np.c_[replacements.starts + total, end].ravel()],
        np.r_[np.c_[start, replacements.ends + total].ravel(), total],
    )
    np.add.at(sizes, document, replacements.sizes - (end - start))
    return Texts(joined(parts), sizes.cumsum() - sizes, sizes.cumsum())
