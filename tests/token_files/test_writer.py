"""Planning, shuffling and writing, on segments of every shape, against the obvious way."""

import hashlib
import tempfile
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline.corpus.hashing import hash_positions
from corpus_pipeline.token_files.write import shuffle, writer
from corpus_pipeline.token_files.write.layout import plan_documents, plan_stream
from corpus_pipeline.token_files.write.segments import (
    KEYS,
    Segment,
    finish_segment,
    gather,
    write_ids,
)
from tests.token_files.reference import indexed_bytes, llmc_bytes, pack

document_lists = st.lists(st.lists(st.integers(0, 65535), max_size=6), max_size=5)
shard_lists = st.lists(document_lists, max_size=6)


def joined(lists):
    return [item for items in lists for item in items]


def cut(items, size):
    return [items[at : at + size] for at in range(0, len(items), size)]


def make_segment(documents, folder, **columns):
    folder.mkdir()
    checksum = write_ids(folder, [np.array(joined(documents), np.uint16)])
    lengths = np.array(list(map(len, documents)), int)
    return Segment.of(folder, finish_segment(folder, "uint16", checksum, lengths, columns))


def written(shards, plan, format, pack_to=None):
    """Each file's .bin and .idx, after every task has run twice, the last one first."""
    block_bytes = 1026 if format == "llmc" else 6  # a block must hold the header
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch.object(writer, "DIGEST_BLOCK_BYTES", block_bytes),
    ):
        segments = [make_segment(each, Path(name, str(i))) for i, each in enumerate(shards)]
        plans = {Path(name, f"{i}.bin"): file for i, file in enumerate(plan(segments))}
        blocks, spans, digests = [], [], []
        for path, file in plans.items():
            writer.create_files(target := writer.Target(path, format, "uint16", file.size, pack_to))
            blocks += writer.plan_blocks(target, file.spans)
            spans += [(target, span) for span in file.spans]
        first_digests = [writer.write_block(block) for block in blocks[::-1]]
        for block in blocks:
            digests.append(writer.write_block(block))
            block.free_segments()
        for moves in writer.earlier_moves(blocks):
            writer.check_moves(moves)

        files = [path.read_bytes() for path in plans]
        parts = [cut(file, block_bytes) or [b""] for file in files]
        hashes = [(blake3 if own[1:] else hashlib.sha256)(part) for own in parts for part in own]
        assert first_digests[::-1] == digests == [each.digest() for each in hashes]
        assert pack_to or all(segment.freed for segment in segments if segment.size.tokens)
        if format != "megatron":
            return files
        for task in spans[::-1] + spans:
            writer.index_span(task)
        return [(path.read_bytes(), path.with_suffix(".idx").read_bytes()) for path in plans]


@given(shard_lists, st.none() | st.integers(1, 15))
def test_files_take_whole_documents_until_they_are_full(shards, limit):
    files = [[]]
    for document in joined(shards):
        held = len(joined(files[-1]))
        if limit and document and held and held + len(document) > limit:
            files.append([])
        files[-1].append(document)
    expected = [indexed_bytes([[ids] if ids else [] for ids in file]) for file in files]
    assert written(shards, lambda segments: plan_documents(segments, limit), "megatron") == expected


@given(shard_lists, st.integers(1, 9), st.none() | st.integers(9, 25))
def test_packed_sequences_cross_segments_and_never_files(shards, length, limit):
    packed = [ids for ids in cut(joined(joined(shards)), length) if len(ids) == length]
    files = cut(packed, (limit or 1000) // length) or [[]]
    found = written(
        shards, lambda segments: plan_stream(segments, limit, length), "megatron", length
    )
    assert found == [indexed_bytes([[ids] for ids in file]) for file in files]


@settings(max_examples=50)
@given(shard_lists, st.none() | st.integers(1, 15))
def test_flat_files_are_cut_at_the_very_token(shards, limit):
    files = cut(joined(joined(shards)), limit or 1000) or [[]]

    def plan(segments):
        return plan_stream(segments, limit, None)

    assert written(shards, plan, "llmc") == [llmc_bytes(ids) for ids in files]
    assert written(shards, plan, "nanogpt") == [pack("H", ids) for ids in files]


@settings(max_examples=50)
@given(st.lists(document_lists, max_size=11), st.sampled_from([2, 3, 256]))
def test_shuffling_in_rounds_equals_one_sort(shards, group):
    def run(tasks):
        assert all(len(task.segments) <= group for task in tasks)
        for task in tasks:
            (folder := next(folders)).mkdir()
            yield Segment.of(folder, shuffle.collect(task, folder))

    with tempfile.TemporaryDirectory() as name, mock.patch.object(shuffle, "MAX_GROUP", group):
        folders = (Path(name, str(i)) for i in count())
        segments, first = [], 0
        for documents in shards:
            keys = hash_positions(1, first, len(documents))
            ordered = [documents[i] for i in np.argsort(keys)]
            segments.append(make_segment(ordered, next(folders), **{KEYS: np.sort(keys)}))
            first += len(documents)
        found = [
            ids.tolist()
            for segment in shuffle.shuffle(segments, run)
            for ids in np.split(segment.ids(), segment.offsets())[1:-1]
        ]
    assert found == [joined(shards)[i] for i in np.argsort(hash_positions(1, 0, first))]


@given(document_lists, st.sampled_from([-1, 0, 9]), st.sampled_from([-1, 0, 65535]))
def test_gather_adds_bos_and_eod_to_documents_that_have_tokens(documents, bos, eod):
    lengths = np.array(list(map(len, documents)), int)
    ids, starts = np.array(joined(documents), np.uint32), np.cumsum(lengths) - lengths
    found = gather(ids, starts[::-1], np.minimum(lengths, 4)[::-1], "uint16", bos, eod)
    expected = joined([bos, *document[:4], eod] for document in documents[::-1] if document)
    assert found.tolist() == [i for i in expected if i >= 0]
