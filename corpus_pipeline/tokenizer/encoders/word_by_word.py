"""WordPiece and Unigram behind a white-space splitter, asking the reference only about new words.

A word here is a run of white space and the text after it. If the first pre-tokenizer discards white
space, and nothing before it looks across any, a text's ids are those of its words in turn.

That is slower than whole documents where few words recur, as in Japanese or source code. So the
encoder keeps an account of the time that it has saved, and leaves text to the reference while that
is overdrawn. Text left so pays a little in, which pays for trying again.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np

from corpus_pipeline.bpe.encode.known_words import (
    KnownWords,
    Words,
    add_words,
    linked,
)
from corpus_pipeline.bpe.encode.look_up import Output, Places, look_up, write_ids
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.blanks import BLANKS, split_before_blanks
from corpus_pipeline.pretokenize.scanner import PADDING
from corpus_pipeline.pretokenize.spans import distinct
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.compiled import CachingEncoder, Reference
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded, Place
from corpus_pipeline.tokenizer.encoders.preprocessing import reference_normalizer
from corpus_pipeline.tokenizer.spec import Spec, steps

WINDOW_BYTES = 1 << 19
# Time is counted in the bytes of running text that the reference encodes in it.
_WORD_COST = 50  # of asking about a new word, beyond its bytes
_SEARCH_COST = 0.1  # of looking for a byte's word among the known ones
FIRST_CREDIT, MAX_CREDIT = 1_500_000, 4_000_000  # at the start, any text's words are new
_RETRY_SHARE = 0.02

_SPLITTERS = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
# These rewrite the text on each side of white space separately.
_LOCAL = {"BertNormalizer", "Lowercase", "Nmt", "Precompiled", "StripAccents"}
_LOCAL |= {"NFC", "NFD", "NFKC", "NFKD"}
# Each forms one grapheme with a space after it, and Precompiled replaces whole graphemes.
_PREFIX_SIGNS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\u0d4e"


class WordByWordEncoder(CachingEncoder):
    kind = "word-by-word"

    def __init__(
        self, spec: Spec, reference: Reference, match_special_tokens: bool, add_special_tokens: bool
    ) -> None:
        _check_independence(spec, match_special_tokens)
        super().__init__(spec, reference, add_special_tokens)
        nothing = Words.of(Texts.of([])), np.empty(0, np.uint32)
        self._known = KnownWords(*nothing, len(spec["model"]["vocab"]))
        # Threads may race on this. That can change which way a window goes, but not its ids.
        self._credit: float = FIRST_CREDIT

    def _encode(self, texts: Texts, place: Place, with_ids: bool) -> Encoded:
        nothing = np.empty(0, np.uint32), np.empty(0, np.int64)
        try:
            ids, lengths = zip(nothing, *self._encode_parts(texts), strict=True)
        except InputError:
            self._reference().encode(texts, place)  # names the document, and not just the word
            raise
        return np.concatenate(ids), np.concatenate(lengths)

    def _encode_parts(self, texts: Texts) -> Iterator[Encoded]:
        for window in texts.batches(WINDOW_BYTES):
            if self._credit < 0:
                rest = texts.take(slice(window.start, None))
                self._credit += _RETRY_SHARE * int(rest.sizes.sum())
                yield from self._reference().batches(rest)
                return
            yield self._encode_window(texts.take(window))

    def _encode_window(self, texts: Texts) -> Encoded:
        advance(0)  # lets an interrupt stop the work
        (text, offsets, document_ends), table = split_before_blanks(texts), self._known.table()
        places = Places.for_words(len(offsets))
        new = places.new[: look_up(table, text, offsets, places)]
        spans = offsets[new].astype(np.int64), offsets[new + 1].astype(np.int64)
        asked, which = distinct(Texts(text, *spans))
        size = int(texts.sizes.sum())
        cost = _SEARCH_COST * size + _WORD_COST * len(asked) + int(asked.sizes.sum())
        self._credit = min(self._credit + size - cost, MAX_CREDIT)
        new_ids, links = linked(*self._reference().encode(asked))
        places.links[new] = links[which]
        firsts = new[np.unique(which, return_index=True)[1]]
        add_words(table, Words(text, offsets, offsets[1:], places.links), firsts, new_ids, True)

        # With normalization a word can have more ids than bytes, so they are counted first.
        ends, no_ids = np.empty(len(texts), np.int64), np.full(len(texts), NO_ID, np.uint32)
        write = partial(write_ids, table, places, new_ids, len(offsets) - 1, document_ends, no_ids)
        ids = np.empty(write(Output(new_ids[:0], ends), 0) + PADDING, np.uint32)
        return ids[: write(Output(ids, ends), 0)], np.diff(ends, prepend=0)


def _check_independence(spec: Spec, match_special_tokens: bool) -> None:
    """Raise NotByteBpe unless the tokenizer treats each word as it would inside a text."""
    splitters = steps(spec["pre_tokenizer"])
    if not splitters or splitters[0]["type"] not in _SPLITTERS:
        raise NotByteBpe("its pre-tokenizer does not start by splitting at white space")
    if any(step.get("prepend_scheme") == "first" for step in splitters):
        raise NotByteBpe("it treats a document's first word differently")
    normalizers = steps(spec["normalizer"])
    if odd := [step["type"] for step in normalizers if not _is_local(step)]:
        raise NotByteBpe(f"its {odd[0]} normalizer could join two words")

    def normalize(strings: Iterable[str]) -> list[str]:
        return reference_normalizer(spec["normalizer"])(Texts.of(strings)).strings()

    pairs = [*product(["a", *_PREFIX_SIGNS], map("".join, product(BLANKS, ["a", "\u0301a"])))]
    lefts, rights = map(normalize, zip(*pairs, strict=True))
    for whole, left, right in zip(normalize(map("".join, pairs)), lefts, rights, strict=True):
        if whole != left + right or not right[:1].isspace():
            raise NotByteBpe("its normalizer can remove the white space between two words")
    added = spec["added_tokens"]
    if active := [token for token in added if match_special_tokens or not token["special"]]:
        normal = normalize(token["content"] for token in added if token["normalized"])
        if re.search(r"\s", "".join([*normal, *(token["content"] for token in added)])):
            raise NotByteBpe("one of its added tokens has white space")
        by_graphemes = any(step["type"] == "Precompiled" for step in normalizers)
        if by_graphemes and any(token["rstrip"] for token in active):
            raise NotByteBpe("one of its added tokens takes the start of the next word")


def _is_local(step: Spec) -> bool:
    match step:
        case {"type": "Replace", "pattern": {"String": literal}}:
            return re.fullmatch(r"\S+", literal) is not None
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "}:
            return True
        case {"type": "Strip", "strip_left": False}:
            return True
    return step["type"] in _LOCAL
