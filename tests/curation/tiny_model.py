"""A fastText model that tells `the` and `and` (en) from `के` and `और` (hi).

To write tiny_model.bin again: python -m tests.curation.tiny_model
"""

import struct
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_suffix(".bin")
WORDS = {"</s>": [0, 0], "the": [4, 0], "and": [2, 0], "के": [0, 4], "और": [0, 2]}


def model_bytes(labels=("en", "hi"), quantized=False, supervised=True):
    entries = [(word, 0) for word in WORDS] + [(f"__label__{label}", 1) for label in labels]
    softmax, kind = 3, 3 if supervised else 2
    data = struct.pack("<14id", 793712314, 12, 2, 5, 1, 1, 5, 1, softmax, kind, 0, 0, 0, 100, 1e-4)
    data += struct.pack("<3i2q", len(entries), len(WORDS), len(labels), len(entries), -1)
    data += b"".join(name.encode() + struct.pack("<xqb", 1, type_) for name, type_ in entries)
    vectors = np.array(list(WORDS.values()), "<f4")
    return data + (_quantized if quantized else _dense)(vectors) + _dense(np.eye(2, dtype="<f4"))


def _dense(matrix):
    return struct.pack("<?2q", False, *matrix.shape) + matrix.tobytes()


def _quantized(matrix):
    """Each row is its own centroid, and has the norm 1."""
    rows = len(matrix)
    centroids, norms = np.resize(matrix, (256, 2)), np.ones(256, "<f4")
    data = struct.pack("<2?2qi", True, True, rows, 2, rows) + bytes(range(rows))
    data += struct.pack("<4i", 2, 1, 2, 2) + centroids.tobytes()
    return data + bytes(rows) + struct.pack("<4i", 1, 1, 1, 1) + norms.tobytes()


if __name__ == "__main__":
    FILE.write_bytes(model_bytes())
