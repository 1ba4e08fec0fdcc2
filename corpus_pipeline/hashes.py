"""The hash functions that digests of files are made with."""

import hashlib
from collections.abc import Callable
from typing import Any

import xxhash
from blake3 import blake3

DIGEST_BLOCK_BYTES = 64 << 20  # a larger file's digest is the digest of its blocks' digests

# XXH3 is for what only the cache holds, which needs only a check for damage.
ALGORITHMS: dict[str, Callable[..., Any]] = {
    "sha256": hashlib.sha256,
    "blake3": blake3,
    "xxh3": xxhash.xxh3_128,
}


def algorithm_for(blocks: int) -> str:
    """Return the algorithm that identifies an input or an artifact of this many blocks.

    A small file's digest is what sha256sum prints. BLAKE3 is twice as fast as SHA-256 on a
    processor with SHA instructions, and thirteen times as fast on one without them.
    """
    return "blake3" if blocks > 1 else "sha256"
