"""A file gives the same documents however it is cut into blocks."""

import io
import random
from functools import partial

import pytest

from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.plain_text import read_text, text_boundary
from corpus_pipeline.reading.sources.streams import read_at

SPLITS = [
    {"document_per": "file"},
    {"document_per": "line"},
    {"document_per": "paragraph"},
    {"separator": "=="},
    {"separator": "\n\n"},
    {"separator": "\n=\n"},
]


@pytest.mark.parametrize("newlines", ["lf", "keep"])
@pytest.mark.parametrize("split", SPLITS, ids=str)
def test_jumping_to_windows_equals_streaming_and_loses_nothing(monkeypatch, split, newlines):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 40)
    monkeypatch.setattr(blocks, "_PEEK_BYTES", 9)
    options, rng = ReadOptions(**split, newlines=newlines), random.Random(0)
    boundary, uncut = text_boundary(options), 0
    for _ in range(300):
        parts = ["क", "a", " ", "=", "\n", "\r\n", "\r", "b" * 50]
        data = "".join(
            rng.choices(parts, [3, 3, 1, 5, 6, 3, 1, 0.2], k=rng.randrange(1, 90))
        ).encode()
        streamed = list(blocks.stream_blocks(iter([data[:7], data[7:]]), boundary))
        windows = range(-(-len(data) // 40))
        read = partial(read_at, io.BytesIO(data))
        jumped = [b for w in windows for b in blocks.window_block(read, w, boundary)]
        assert jumped == [block for block in streamed if block.data]
        assert b"".join(block.data for block in streamed) == data
        if not any(block.mid_document for block in streamed):
            uncut += 1
            whole = read_text(blocks.Block(data, False), options).texts.strings()
            assert [t for b in streamed for t in read_text(b, options).texts.strings()] == whole
    assert uncut > 30
