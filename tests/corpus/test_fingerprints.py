import struct

from corpus_pipeline.corpus.fingerprints import fingerprints
from corpus_pipeline.corpus.texts import Texts

MASK = 2**64 - 1


def siphash(message):
    """SipHash-2-4 with 128 bits of output, in the order of steps that its paper has."""
    k0, k1 = struct.unpack("<QQ", bytes(range(16)))
    words = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    v = [words[0] ^ k0, words[1] ^ k1 ^ 0xEE, words[2] ^ k0, words[3] ^ k1]

    def rounds(count):
        for a, b, bits, after in [
            (0, 1, 13, 32),
            (2, 3, 16, 0),
            (0, 3, 21, 0),
            (2, 1, 17, 32),
        ] * count:
            v[a] = (v[a] + v[b]) & MASK
            v[b] = (v[b] << bits | v[b] >> 64 - bits) & MASK ^ v[a]
            v[a] = (v[a] << after | v[a] >> 64 - after) & MASK
        return v[0] ^ v[1] ^ v[2] ^ v[3]

    padded = message + bytes(7 - len(message) % 8) + bytes([len(message) % 256])
    for (word,) in struct.iter_unpack("<Q", padded):
        v[3] ^= word
        rounds(2)
        v[0] ^= word
    v[2] ^= 0xEE
    first = rounds(4)
    v[1] ^= 0xDD
    return struct.pack("<QQ", first, rounds(4))


def test_fingerprints_are_siphash():
    assert siphash(b"").hex() == "a3817f04ba25a8e66df67214c7550293"  # the published first vector
    documents = [("हिन्दी 😀" * 20).encode()[:size] for size in (*range(40), 255, 256, 300)]
    halves = fingerprints(Texts.of_bytes(documents))
    assert [column.tobytes() for column in halves.T] == list(map(siphash, documents))
