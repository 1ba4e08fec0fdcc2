"""A word cache that is given the functions that split text and encode new words."""

from collections.abc import Callable, Iterator

import numpy as np

from corpus_pipeline.bpe.encode.word_cache import Output, WordCache, write_ids
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.scanner import PreTokens
from corpus_pipeline.pretokenize.word_table import SIZE_AND_LINK, Rows, with_room
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded


class WordMemo(WordCache):
    def __init__(
        self,
        split: Callable[[Texts], Iterator[PreTokens]],
        encode_new: Callable[[Texts], Encoded],
        scale: int = 1,
    ) -> None:
        self._split, self._encode_new = split, encode_new
        super().__init__(scale)

    def _steps(self, texts: Texts, output: Output) -> Iterator[Output]:
        document = written = 0
        for words in self._split(texts):
            if len(output.ids):
                links, ends = self._recent_links.values(words, self._links), words.document_ends
                # With normalization, a word can have more ids than bytes.
                while (end := write_ids(self._pool, links, ends, output, document, written)) < 0:
                    output = output._replace(
                        ids=with_room(output.ids, written, 2 * len(output.ids))
                    )
                document, written = document + len(ends), end
            else:
                self._recent_rows.count(words, self._rows, self._table)
            yield output
            advance(0)  # lets an interrupt stop the work

    def _links(self, words: PreTokens, which: Rows) -> Rows:
        rows = self._rows(words, which)
        return (self._table.records[rows + SIZE_AND_LINK] >> 32).astype(np.uint32)

    def _rows(self, words: PreTokens, which: Rows) -> Rows:
        """Return the rows of the words numbered in `which`, after encoding the new ones."""
        first = self._table.end
        rows = self._table.rows(words, which)
        if len(new_rows := self._table.rows_from(first)):
            try:
                self._store(new_rows, *self._encode_new(self._table.words_at(new_rows)))
            except BaseException:
                self._reset()  # the new words would stay, with no ids
                raise
        return rows
