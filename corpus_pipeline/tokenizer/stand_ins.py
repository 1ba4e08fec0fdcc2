"""GPT-2's spelling of bytes as printable characters, which byte-level tokenizer files use."""

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

# The bytes in the order of their stand-ins, which is how `BpeTrainer` numbers them.
BYTE_ORDER = bytes(_PRINTABLE + _OTHERS)

_STAND_IN = {byte: 256 + index for index, byte in enumerate(_OTHERS)}
# A character below U+0100 that stands for no byte moves out of Latin-1, so it fails to encode.
_BYTE = {code: byte for byte, code in _STAND_IN.items()} | dict.fromkeys(_OTHERS, 0xFFFD)


def spell(token: bytes) -> str:
    """`b" he"` is `"Ġhe"`."""
    return token.decode("latin-1").translate(_STAND_IN)


def unspell(piece: str) -> bytes | None:
    """The bytes of a piece, or None if it has a character that stands for no byte."""
    try:
        return piece.translate(_BYTE).encode("latin-1")
    except UnicodeEncodeError:
        return None
