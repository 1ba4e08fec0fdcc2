"""GPT-2's byte-level alphabet: one printable character for each byte, as tokenizer files use."""

import codecs

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

# The bytes in the order of their characters, which is how `BpeTrainer` numbers them.
BYTE_ORDER = bytes(_PRINTABLE + _OTHERS)
UTF8_BYTES = [byte for byte in range(0xF5) if byte not in (0xC0, 0xC1)]  # those in valid text

_ALPHABET = "".join(chr(256 + _OTHERS.index(b) if b in _OTHERS else b) for b in range(256))
_BYTES = codecs.charmap_build(_ALPHABET)


def to_byte_level(token: bytes) -> str:
    """Write a token in the byte-level alphabet: `b" he"` is `"Ġhe"`."""
    return codecs.charmap_decode(token, "strict", _ALPHABET)[0]


def from_byte_level(name: str) -> bytes | None:
    """Return a token's bytes, or None if it has a character outside the byte-level alphabet."""
    try:
        return codecs.charmap_encode(name, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return None


def decoding_problem(name: str) -> str | None:
    """Return why a byte-level tokenizer cannot have this added token, or None if it can."""
    if from_byte_level(name) in (None, name.encode()):
        return None
    return (
        f"{name!r} would decode as other text, since a byte-level tokenizer reads each of its "
        "characters as one byte. Leave it out, or include a character outside that alphabet, such "
        "as a leading space."
    )
