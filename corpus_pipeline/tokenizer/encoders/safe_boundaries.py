"""Where a tokenizer provably treats the text on either side independently.

A boundary lies between a visible character and the whitespace after it, the separator. It is safe
if the ids of `left + right` are the ids of `left`, followed by ids that depend on `right` alone.

For each separator we follow the boundary through the tokenizer's steps, and strike out the
characters that a step could change, or could join to the separator. That ends when a step splits at
the boundary, since later steps see one pre-token at a time. If none does, the model must be a BPE
with no token that spans the boundary. Unigram then fails, because the rounding of its scores
depends on all the text before. An unknown step fails too.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property

import numpy as np
import regex
from numpy.typing import NDArray

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import NAMED
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.encoders.dropped_bytes import has_byte_fallback
from corpus_pipeline.tokenizer.encoders.preprocessing import reference_normalizer
from corpus_pipeline.tokenizer.encoders.regex_pairs import Neighbours, neighbours
from corpus_pipeline.tokenizer.spec import Spec, steps

Mask = NDArray[np.bool_]  # over the code points below CODES
Rewrite = Callable[[Iterable[str]], list[str]]

CODES = 0x10000  # no boundary follows a higher code point
SEPARATORS = " \t\n\r"  # their low three bits differ, and number their flags in the table
AFTER_THREE_BYTES = 0x80  # the flag of a character that is safe only after a 3-byte character

_BLANKS = SEPARATORS + "▁"  # what a separator may turn into
_NORMAL_FORMS = {"NFC", "NFD", "NFKC", "NFKD"}
# These rewrite the text on each side of whitespace separately.
_LOCAL = {*_NORMAL_FORMS, "BertNormalizer", "Lowercase", "Nmt", "Precompiled", "StripAccents"}
_DISCARDING = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}


class _Unsafe(Exception):
    """No boundary before this separator can be shown to be safe."""


def boundary_table(spec: Spec, match_special_tokens: bool, unsafe: str = "") -> NDArray[np.uint8]:
    """For each code point, flag the separators that may follow it at a boundary.

    No boundary follows the characters in `unsafe`.
    """
    analysis, table = _Analysis(spec, match_special_tokens), np.zeros(CODES, np.uint8)
    for separator in SEPARATORS:
        # The InputError comes from a step, or a part of a regex, that does not run by itself.
        with suppress(_Unsafe, InputError):
            table[analysis.safe_before(separator) & ~_mask(unsafe)] |= 1 << (ord(separator) & 7)
    if analysis.needs_exact_character and "Precompiled" in analysis.kinds:
        # It looks a grapheme of under six bytes up as a whole, and a longer one by characters.
        continuing = _visible(r"[\p{GCB=Extend}\p{GCB=SpacingMark}]")
        table[continuing] |= AFTER_THREE_BYTES
        table[:0x800][continuing[:0x800]] = 0
    return table


class _Analysis:
    def __init__(self, spec: Spec, match_special_tokens: bool) -> None:
        self._spec, self._model = spec, spec["model"]
        self._normalizers, self._splitters = steps(spec["normalizer"]), steps(spec["pre_tokenizer"])
        self.kinds = {step["type"] for step in self._normalizers}
        added = spec["added_tokens"]
        self._active = [token for token in added if match_special_tokens or not token["special"]]
        # If whitespace is discarded, it does not matter what the character before it turns into.
        self.needs_exact_character = not (
            self.kinds <= _LOCAL
            and self._splitters
            and self._splitters[0]["type"] in _DISCARDING
            and not (self._active and any(token["normalized"] for token in added))
        )

    def safe_before(self, separator: str) -> Mask:
        safe, blanks = self._safe_for_added_tokens & self._unchanged, {separator}
        for step, rewrite in zip(self._normalizers, self._rewriters, strict=True):
            blanks = {after for blank in blanks for after in _normalized(blank, step, rewrite)}
            if not blanks <= set(_BLANKS):
                raise _Unsafe
        for blank in blanks:
            safe = safe & self._safe_for_splitting(blank)
        return safe

    @cached_property
    def _safe_for_added_tokens(self) -> Mask:
        """No token may span the boundary. None may end at it, as the text after starts afresh."""
        unsafe = []
        for token in self._spec["added_tokens"] if self._active else []:
            forms = [token["content"]]
            if token["normalized"] and self._normalizers:
                forms += self._normalize(forms)
            for form in forms:
                if token["single_word"] and form[:1] in _BLANKS:
                    raise _Unsafe  # it looks at the character before the boundary
                unsafe += [form[-1:], *re.findall(f"(?s).(?=[{_BLANKS}])", form)]
        return ~_mask("".join(unsafe))

    @cached_property
    def _rewriters(self) -> list[Rewrite]:
        return list(map(_rewriter, self._normalizers))

    @cached_property
    def _normalize(self) -> Rewrite:
        return _rewriter(self._spec["normalizer"])

    @cached_property
    def _unchanged(self) -> Mask:
        """The characters that are still just before the boundary after normalization."""
        safe = _visible()
        if not self.needs_exact_character:
            return safe
        for step, rewrite in zip(self._normalizers, self._rewriters, strict=True):
            if step["type"] in _LOCAL:
                characters = _characters(safe)
                safe = _mask(
                    a for a, b in zip(characters, rewrite(characters), strict=True) if a == b
                )
            if step["type"] in {*_NORMAL_FORMS, "BertNormalizer"}:
                safe = safe & ~_visible(r"[\P{ccc=0}\P{NFC_QC=Y}]")  # these move, or compose
            if step["type"] == "Replace":
                safe = safe & ~_matching(*_analysed(step["pattern"]).atoms)
        return safe

    def _safe_for_splitting(self, blank: str) -> Mask:
        """Follow a boundary through the pre-tokenizer, and if need be into the model."""
        safe = _visible()
        for number, step in enumerate(self._splitters):
            kind = step["type"]
            if kind in _DISCARDING and blank.isspace():
                return safe
            if not self.needs_exact_character:
                raise _Unsafe
            # A prefix for each pre-token would show whether an earlier step split at the boundary.
            if number and (kind == "Metaspace" or step.get("add_prefix_space")):
                raise _Unsafe
            if kind == "Metaspace" and step["replacement"] == "▁":
                blank = blank.replace(" ", "▁")
                if blank == "▁" and step.get("split", True):
                    return safe
            elif kind == "Split" or (kind == "ByteLevel" and step.get("use_regex", True)):
                found = _analysed(step.get("pattern") or {"Regex": NAMED["gpt2"]})
                joining = {left for left, right in found.pairs if _matching(right)[ord(blank)]}
                safe = safe & ~_matching(*joining)
                mode = step.get("behavior", "Isolated"), bool(step.get("invert"))
                isolates = mode in (("Isolated", False), ("Removed", True))
                if isolates and found.matches_all_whitespace and blank.isspace():
                    return safe
            elif kind not in ("ByteLevel", "Digits", "Punctuation"):
                raise _Unsafe
            if kind == "ByteLevel":
                if step is not self._splitters[-1]:
                    raise _Unsafe
                return safe & self._safe_for_model(to_byte_level(blank.encode())[0], True)
        return safe & self._safe_for_model(blank, False)

    def _safe_for_model(self, blank: str, byte_level: bool) -> Mask:
        """BPE never merges across a boundary that none of its tokens spans."""
        model, vocab = self._model, self._model["vocab"]
        options = "ignore_merges", "continuing_subword_prefix", "end_of_word_suffix"
        if model["type"] != "BPE" or any(map(model.get, options)):
            raise _Unsafe
        falls_back, tokens = not byte_level and has_byte_fallback(model), "\0".join(vocab)
        if blank not in vocab and not falls_back:
            raise _Unsafe
        symbol = blank if blank in vocab else f"<0x{blank.encode()[0]:02X}>"
        joined = _mask(part[-1:] for part in tokens.split(symbol))
        safe = _mask(token for token in vocab if len(token) == 1) & ~joined
        substitute = "<0x00>" if falls_back else model.get("unk_token")
        if substitute and not byte_level and not joined[ord(substitute[-1])]:
            safe = ~joined  # a character that has no token is not dropped, and merges with nothing
        if not byte_level:
            return safe
        codes, alphabet = np.arange(CODES), list(map(ord, to_byte_level(bytes(range(256)))))
        return safe[alphabet][np.where(codes < 0x80, codes, 0x80 | codes & 0x3F)]


def _normalized(blank: str, step: Spec, rewrite: Rewrite) -> set[str]:
    """Return what the character after the boundary can be, once a normalizer has run."""
    if step["type"] in ("Prepend", "Strip"):
        return {blank}
    if step["type"] == "Replace":
        if step["pattern"] == {"String": blank}:
            return {step["content"][:1]}
        touched = _matching(*_analysed(step["pattern"]).atoms)[ord(blank)]
        return {blank, step["content"][:1]} if touched else {blank}
    if step["type"] not in _LOCAL:
        raise _Unsafe
    following = "a"
    if step["type"] == "Precompiled":
        # A rule for the start of a grapheme replaces all of it, be it a space or a prefix sign.
        following += _characters(_visible(r"\p{M}"))
        signs = [sign + "a" for sign in "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f"]
        if rewrite(signs) != signs:
            raise _Unsafe
    return {text[1:2] for text in rewrite(f"a{blank}{character}" for character in following)}


def _rewriter(normalizer: Spec) -> Rewrite:
    normalize = reference_normalizer(normalizer)
    return lambda strings: normalize(Texts.of(strings)).strings()


def _analysed(pattern: dict[str, str]) -> Neighbours:
    literal = "".join(f"\\x{{{ord(character):X}}}" for character in pattern.get("String", ""))
    if (found := neighbours(pattern.get("Regex", literal))) is None:
        raise _Unsafe
    return found


@cache
def _matching(*atoms: str) -> Mask:
    """The characters that any of the atoms matches. Regex engines differ, so ask the real one."""
    if not atoms:
        return _mask("")
    remove = _rewriter({"type": "Replace", "pattern": {"Regex": "|".join(atoms)}, "content": ""})
    return ~_mask(remove([_characters(_visible()) + _BLANKS])[0])


@cache
def _visible(character_class: str = "") -> Mask:
    """Letters, marks, numbers, punctuation and symbols, or those of them in a class.

    U+0D4E is left out because it forms one grapheme with the space after it.
    """
    if character_class:
        return _mask(regex.findall(character_class, _characters(_visible())))
    kept = np.array([unicodedata.category(chr(code))[0] in "LMNPS" for code in range(CODES)])
    kept[[ord("▁"), 0x0D4E]] = False
    return kept


def _mask(characters: Iterable[str]) -> Mask:
    codes = np.frombuffer("".join(characters).encode("utf-32-le"), "<u4")
    return np.bincount(codes[codes < CODES], minlength=CODES) > 0


def _characters(mask: Mask) -> str:
    return np.flatnonzero(mask).astype("<u4").tobytes().decode("utf-32-le")
