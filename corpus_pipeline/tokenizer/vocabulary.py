"""What each id of a tokenizer stands for. Read from the file alone, without the library."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path

from corpus_pipeline.tokenizer.byte_alphabet import unspell
from corpus_pipeline.tokenizer.spec import Spec, read_spec, steps, vocab_ids

_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")


class Vocabulary:
    """`size` is the highest id plus one. An id that nothing uses has no bytes and shows as ``."""

    def __init__(self, spec: Spec) -> None:
        model = spec["model"]
        added = spec.get("added_tokens") or []
        self._added: dict[str, int] = {entry["content"]: entry["id"] for entry in added}
        self.added_ids = frozenset(self._added.values())
        self._ids = vocab_ids(model) | self._added
        self.size: int = max(self._ids.values()) + 1
        self._pieces = [""] * self.size
        for piece, i in self._ids.items():
            self._pieces[i] = piece
        self.special_ids = frozenset(entry["id"] for entry in added if entry["special"])
        self.unknown_id: int | None = model.get("unk_id", self._ids.get(model.get("unk_token")))

        parts = [step for key in ("normalizer", "pre_tokenizer") for step in steps(spec.get(key))]
        self.byte_level = any(step.get("type") == "ByteLevel" for step in parts)
        self._byte_fallback = bool(model.get("byte_fallback"))
        self._continues: str = model.get("continuing_subword_prefix") or ""
        self._ends: str = model.get("end_of_word_suffix") or ""
        marks = (step.get("replacement") or step.get("content") for step in parts)
        self._marks_spaces = "▁" in marks

    @classmethod
    def read(cls, file: Path) -> "Vocabulary":
        return cls(read_spec(file))

    def piece(self, token_id: int) -> str:
        """The token as the file spells it."""
        return self._pieces[token_id]

    def token_bytes(self, token_id: int) -> bytes:
        """The text that a token stands for, without marks such as WordPiece's `##`."""
        piece = self._pieces[token_id]
        if token_id in self.added_ids:
            return piece.encode()
        return self._bytes(piece.removeprefix(self._continues).removesuffix(self._ends) or piece)

    def _bytes(self, piece: str) -> bytes:
        if self.byte_level and (token := unspell(piece)) is not None:
            return token
        if self._byte_fallback and (byte := _BYTE_PIECE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return (piece.replace("▁", " ") if self._marks_spaces else piece).encode()

    def show(self, token_id: int) -> str:
        """The token for people: in its own script, with `\\xe0` for part of a character."""
        piece = self._pieces[token_id]
        return show_token(piece.encode() if token_id in self.added_ids else self._bytes(piece))

    def id_of(self, string: str) -> int | None:
        """The id of an added token, of the token with this text, or of a piece spelled this way."""
        if string in self._added:
            return self._added[string]
        if string in self._ids and not self.byte_level:
            return self._ids[string]
        return self._by_bytes.get(string.encode(errors="surrogatepass"), self._ids.get(string))

    @cached_property
    def _by_bytes(self) -> dict[bytes, int]:
        return {self._bytes(piece): i for piece, i in self._ids.items()}

    @cached_property
    def digest(self) -> str:
        """Equal for tokenizers whose ids mean the same tokens."""
        return hashlib.sha256(json.dumps(self._pieces).encode()).hexdigest()


def show_token(token: bytes) -> str:
    """Backslashes, invisible characters and stray bytes are escaped: no two tokens look alike."""
    return "".join(map(_show_character, token.decode(errors="surrogateescape")))


def _show_character(character: str) -> str:
    code = ord(character)
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    if character.isprintable() and character != "\\":
        return character
    return f"\\u{code:04x}" if 0x80 <= code <= 0xFF else character.encode("unicode_escape").decode()
