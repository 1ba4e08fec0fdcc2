"""What each id of a tokenizer stands for, read from tokenizer.json without loading an encoder."""

import hashlib
import json
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path

from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES
from corpus_pipeline.tokenizer.spec import Spec, read_spec, steps, vocab_ids

_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `surrogateescape` writes one


class Vocabulary:
    """`size` is the highest id plus one. An id that nothing uses has no bytes and shows as ``."""

    def __init__(self, spec: Spec) -> None:
        model = spec["model"]
        added = spec.get("added_tokens") or []
        self._added: dict[str, int] = {entry["content"]: entry["id"] for entry in added}
        self.added_ids = frozenset(self._added.values())
        self._ids = vocab_ids(model) | self._added
        self.size: int = max(self._ids.values()) + 1
        self._names = [""] * self.size
        for name, i in self._ids.items():
            self._names[i] = name
        self.special_ids = frozenset(entry["id"] for entry in added if entry["special"])
        self.unknown_id: int | None = model.get("unk_id", self._ids.get(model.get("unk_token")))

        parts = [step for key in ("normalizer", "pre_tokenizer") for step in steps(spec.get(key))]
        self.byte_level = any(step.get("type") == "ByteLevel" for step in parts)
        self._byte_fallback = bool(model.get("byte_fallback"))
        self._continues: str = model.get("continuing_subword_prefix") or ""
        self._ends: str = model.get("end_of_word_suffix") or ""
        self._metaspace = any("▁" in (s.get("replacement"), s.get("content")) for s in parts)

    @classmethod
    def read(cls, file: Path) -> "Vocabulary":
        return cls(read_spec(file))

    def piece(self, token_id: int) -> str:
        """Return the token as the file writes it."""
        return self._names[token_id]

    def token_bytes(self, token_id: int) -> bytes:
        """Return the text that a token stands for, without affixes such as WordPiece's `##`."""
        name = self._names[token_id]
        if token_id in self.added_ids:
            return name.encode()
        return self._bytes(name.removeprefix(self._continues).removesuffix(self._ends) or name)

    def _bytes(self, name: str) -> bytes:
        if self.byte_level and (token := from_byte_level(name)) is not None:
            return token
        if self._byte_fallback and (byte := _BYTE_TOKEN.fullmatch(name)):
            return bytes.fromhex(byte[1])
        return (name.replace("▁", " ") if self._metaspace else name).encode()

    def with_stray_bytes_replaced(self, ids: Sequence[int], skip_special_tokens: bool) -> list[int]:
        """Return the ids, with the bytes of U+FFFD for each fallback byte outside a character.

        `tokenizers` would decode its whole run of bytes as U+FFFD, the valid characters too.
        """
        kept = [i for i in ids if not (skip_special_tokens and i in self.special_ids)]
        byte_ids = {b: self._ids[name] for b, name in enumerate(BYTE_NAMES) if name in self._ids}
        if not self._byte_fallback or not byte_ids.keys() >= set("\ufffd".encode()):
            return kept
        byte_of = {i: byte for byte, i in byte_ids.items()}
        replaced: list[int] = []
        for are_bytes, run in groupby(kept, byte_of.__contains__):
            if are_bytes:
                text = bytes(byte_of[i] for i in run).decode(errors="surrogateescape")
                replaced += [byte_ids[byte] for byte in _STRAY_BYTE.sub("\ufffd", text).encode()]
            else:
                replaced += run
        return replaced

    def show(self, token_id: int) -> str:
        """Return the token for people: in its own script, with `\\xe0` for part of a character."""
        name = self._names[token_id]
        return show_token(name.encode() if token_id in self.added_ids else self._bytes(name))

    def id_of(self, string: str) -> int | None:
        """Look a token up: among added tokens, then by its text, then as the file writes it."""
        if string in self._added:
            return self._added[string]
        if string in self._ids and not self.byte_level:
            return self._ids[string]
        return self._by_bytes.get(string.encode(errors="surrogatepass"), self._ids.get(string))

    @cached_property
    def _by_bytes(self) -> dict[bytes, int]:
        return {self._bytes(name): i for name, i in self._ids.items()}

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for tokenizers whose ids mean the same tokens."""
        return hashlib.sha256(json.dumps(self._names).encode()).hexdigest()


def show_token(token: bytes) -> str:
    """Escape backslashes, invisible characters and stray bytes, so no two tokens look alike."""
    return "".join(map(_show_character, token.decode(errors="surrogateescape")))


def _show_character(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    if character.isprintable() and character != "\\":
        return character
    return f"\\u{code:04x}" if 0x80 <= code <= 0xFF else character.encode("unicode_escape").decode()
