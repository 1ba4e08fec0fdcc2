"""GPT-2's spelling of bytes as printable characters, which byte-level tokenizer files use."""

import codecs

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

# The bytes in the order of their stand-ins, which is how `BpeTrainer` numbers them.
BYTE_ORDER = bytes(_PRINTABLE + _OTHERS)

_STAND_INS = "".join(chr(256 + _OTHERS.index(b) if b in _OTHERS else b) for b in range(256))
_BYTES = codecs.charmap_build(_STAND_INS)


def spell(token: bytes) -> str:
    """`b" he"` is `"Ġhe"`."""
    return codecs.charmap_decode(token, "strict", _STAND_INS)[0]


def unspell(piece: str) -> bytes | None:
    """The bytes of a piece, or None if it has a character that stands for no byte."""
    try:
        return codecs.charmap_encode(piece, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None
