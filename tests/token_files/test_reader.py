import json
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.token_files import mapping
from corpus_pipeline.token_files.formats import megatron
from corpus_pipeline.token_files.reader import open_tokens
from tests.token_files.reference import CODES, llmc_bytes, pack, write_indexed

DOCUMENTS = [[[1, 2, 3]], [], [[4], [], [5, 6, 7]]]
SEQUENCES = [[1, 2, 3], [4], [], [5, 6, 7]]


def listed(sequences):
    return [sequence.tolist() for sequence in sequences]


@pytest.fixture
def prefix(tmp_path):
    return write_indexed(tmp_path / "set", DOCUMENTS)


def test_real_sets_read_as_megatron_core_reads_them(shared_data):
    expectations = json.loads((shared_data / "megatron/expected.json").read_text())
    assert "error" in expectations.pop("empty")
    assert list(open_tokens(shared_data / "megatron/empty")) == []
    assert len(expectations) == 6
    for name, expected in expectations.items():
        dataset = open_tokens(shared_data / "megatron" / name)
        dataset.check()
        assert expected.pop("mean") == pytest.approx(dataset.lengths.mean(), abs=0.006)
        found = {
            "dtype": dataset.ids.dtype.name,
            "sequences": len(dataset),
            "documents": dataset.documents,
            "tokens": len(dataset.ids),
            "min": min(map(len, dataset)),
            "max": max(map(len, dataset)),
            "max_id": dataset.ids.max(),
            "idx_bytes": dataset.path.with_suffix(".idx").stat().st_size,
            "first_ids": dataset[0][:8].tolist(),
            "last_id_of_first": dataset[0][-1],
            "document_indices": dataset.document_borders.tolist(),
            "lengths": dataset.lengths.tolist(),
        }
        assert {key: found[key] for key in expected} == expected, name


@pytest.mark.parametrize("fairseq", [False, True])
@pytest.mark.parametrize("kind", CODES)
def test_every_dtype_in_both_variants(tmp_path, kind, fairseq):
    dataset = open_tokens(write_indexed(tmp_path / "set", DOCUMENTS, kind, fairseq=fairseq))
    dataset.check()
    assert listed(dataset) == SEQUENCES
    assert dataset.ids.dtype == np.dtype(f"<{kind}")
    assert (dataset.format, dataset.documents) == (
        ("fairseq", None) if fairseq else ("megatron", 3)
    )


def test_modes_of_a_multimodal_set(tmp_path, prefix):
    dataset = open_tokens(write_indexed(tmp_path / "both", DOCUMENTS, modes=[0, 1, 1, 0]))
    assert (dataset.modes.tolist(), listed(dataset)) == ([0, 1, 1, 0], SEQUENCES)
    assert open_tokens(prefix).modes is None


@pytest.mark.parametrize("name", ["wiki.hi[1]", "wiki.hi[1].bin", "wiki.hi[1].idx", "", "wi*"])
def test_every_way_to_name_a_dataset(tmp_path, name):
    write_indexed(tmp_path / "wiki.hi[1]", DOCUMENTS)
    (tmp_path / "._wiki.hi[1].bin").write_bytes(b"from macOS")
    assert listed(open_tokens(str(tmp_path / name))) == SEQUENCES


def test_it_is_a_sequence_of_read_only_arrays(prefix):
    dataset = open_tokens(prefix)
    assert dataset[-1].tolist() == dataset[np.int64(3)].tolist() == [5, 6, 7]
    assert listed(dataset[1::2]) == SEQUENCES[1::2]
    assert not dataset[0].flags.writeable
    with pytest.raises(IndexError):
        dataset[4]


def test_pickling_sends_the_path_and_not_the_ids(tmp_path):
    sent = pickle.dumps(open_tokens(write_indexed(tmp_path / "set", [[[7] * 5000]])))
    assert len(sent) < 1000
    assert listed(pickle.loads(sent)) == [[7] * 5000]


def test_flat_files_are_one_sequence(tmp_path):
    (tmp_path / "bare.bin").write_bytes(pack("H", [1, 65535]))
    (tmp_path / "narrow.bin").write_bytes(llmc_bytes([1, 65535]))
    (tmp_path / "wide.bin").write_bytes(llmc_bytes([1, 128000], "I"))
    assert listed(open_tokens(tmp_path / "bare", "nanogpt")) == [[1, 65535]]
    assert listed(open_tokens(tmp_path / "narrow")) == [[1, 65535]]
    assert listed(open_tokens(tmp_path / "wide")) == [[1, 128000]]


def test_a_set_of_100_gb_opens_without_being_read(tmp_path):
    sequences, length = 50, 10**9
    megatron.create_index(tmp_path / "big.idx", np.dtype("u2"), sequences, sequences)
    at_start = {"first_document": 0, "first_sequence": 0, "first_byte": 0, "id_bytes": 2}
    megatron.fill_index(tmp_path / "big.idx", sequences, np.full(sequences, length), **at_start)
    with (tmp_path / "big.bin").open("wb") as file:  # sparse
        file.seek(2 * sequences * length - 2)
        file.write(pack("H", [9]))
    tracemalloc.start()
    dataset = open_tokens(tmp_path / "big")
    dataset.check()
    last, peak = dataset[-1][-1], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / "big.bin").unlink()
    assert last == 9
    assert peak < 1_000_000


@pytest.mark.parametrize("suffix", [".bin", ".idx"])
def test_a_file_cut_at_any_byte_is_refused(prefix, suffix):
    file = prefix.with_suffix(suffix)
    whole = file.read_bytes()
    for size in range(len(whole)):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"cut off|damaged"):
            open_tokens(prefix)


@pytest.mark.parametrize(
    ("offset", "written", "message"),
    [
        (0, b"PK", "not a Megatron index"),
        (0, b"TNTIDX\0\0", "--dataset-impl mmap"),
        (9, b"\2", "version 2"),
        (17, b"\x0b", "dtype code is 11"),
        (17, b"\4", "sequence 1 has offset 6, but the lengths before it end at byte 12"),
        (18, b"\xff" * 8, "18,446,744,073,709,551,615 sequences"),
        (38, struct.pack("<i", -1), "sequence 1 has length -1"),
        (66, b"\7", "sequence 2 has offset 7"),
        (90, b"\3", "document 1 ends before it starts"),
        (106, b"\3", "from sequence 0 to 3, not from 0 to 4"),
        (114, b"\0", "header does not explain"),
    ],
)
def test_a_damaged_index_says_what_disagrees(prefix, monkeypatch, offset, written, message):
    monkeypatch.setattr(mapping, "_BLOCK", 2)
    with prefix.with_suffix(".idx").open("r+b") as file:
        file.seek(offset)
        file.write(written)
    with pytest.raises(InputError, match=message):
        open_tokens(prefix).check()


def test_the_ids_of_another_set_are_refused(prefix):
    prefix.with_suffix(".bin").write_bytes(bytes(20))
    with pytest.raises(InputError, match=r"has 20 bytes, but set.idx describes 14 \(7 tokens"):
        open_tokens(prefix)


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        (llmc_bytes([1, 2, 3])[:-2], None, "declares 3 tokens.* but it has 1,028"),
        (llmc_bytes([1])[:100], None, "cut off inside its header"),
        (llmc_bytes([1]), "nanogpt", "format as llmc"),
        (bytes(2000), "llmc", "not an llm.c file"),
        (bytes(3), "nanogpt", "not a whole number"),
        (bytes(4), None, "flat.idx, is not beside it.*nanogpt"),
    ],
    ids=range(6),
)
def test_a_flat_file_that_is_not_what_it_seems(tmp_path, content, format, message):
    (tmp_path / "flat.bin").write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_tokens(tmp_path / "flat.bin", format)


def test_names_that_lead_to_no_single_dataset(tmp_path, prefix):
    write_indexed(tmp_path / "tokens", DOCUMENTS)
    with pytest.raises(InputError, match="2 datasets here"):
        open_tokens(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'tokens'"):
        open_tokens(tmp_path / "tokns")
    with pytest.raises(InputError, match="an index lies beside it"):
        open_tokens(prefix, "nanogpt")
    with pytest.raises(ConfigError, match="The formats are megatron"):
        open_tokens(prefix, "numpy")
    prefix.with_suffix(".bin").unlink()
    with pytest.raises(InputError, match=r"set\.bin, are not beside it"):
        open_tokens(prefix)


@pytest.mark.parametrize("ids", [[464, 50256, 11, 13], [128_000, 9906, 262_143, 0], [1, 2, 3, 1]])
def test_bare_ids_of_32_bits_are_not_taken_for_twice_as_many(tmp_path, ids):
    np.array(ids, "<u4").tofile(file := tmp_path / "train.bin")
    with pytest.raises(InputError, match="seem to have 32 bits"):
        open_tokens(file, "nanogpt")
    assert pickle.loads(pickle.dumps(open_tokens(file, dtype="uint32"))).ids.tolist() == ids
    assert open_tokens(file, dtype="uint16").tokens == 8


@pytest.mark.parametrize("dtype", ["<u2", "<i8", ">u4"])
@pytest.mark.parametrize(("ids", "sequences"), [([7, 8], [[7, 8]]), ([[7, 8], [9, 0]],) * 2])
def test_a_numpy_file_is_read_by_its_header(tmp_path, dtype, ids, sequences):
    np.save(tmp_path / "shard.npy", np.array(ids, dtype))
    for format in (None, "nanogpt"):
        dataset = pickle.loads(pickle.dumps(open_tokens(tmp_path, format)))
        dataset.check()
        assert listed(dataset) == sequences


@pytest.mark.parametrize(
    ("array", "kept", "words"),
    [
        (np.ones(4), slice(None), "holds float64"),
        (np.ones(4, int), slice(-3), "NumPy cannot map"),
        (np.ones(4, object), slice(None), "NumPy cannot map"),
        (np.ones(4, "<u4"), slice(-16, None), "no NumPy header"),
    ],
)
def test_a_numpy_file_without_ids_names_the_cause(tmp_path, array, kept, words):
    np.save(file := tmp_path / "a.npy", array)
    file.write_bytes(file.read_bytes()[kept])
    with pytest.raises(InputError, match=words):
        open_tokens(file)


def test_parts_beside_their_merged_file_are_not_counted_twice(tmp_path, run_stages):
    def tokens(path):
        return run_stages({"t": {"kind": "load_tokens", "path": path}}).metrics["t"]["tokens"]

    parts = [[[list(range(start, start + 3000))]] for start in (1, 2, 3)]
    for number, documents in enumerate([*parts, [[list(range(9001))]]]):
        write_indexed(tmp_path / f"part{number}", documents)
    assert tokens(".") == 18_001
    write_indexed(tmp_path / "merged", [document for part in parts for document in part])
    with pytest.raises(InputError, match=r"merged\.bin: .* from part0\.bin to part2\.bin"):
        tokens(".")
    assert tokens(["merged", "part*"]) == 27_001


def test_the_dtype_of_load_tokens_reaches_count(tmp_path, run_stages):
    np.array([70_000, 5, 5, 1], "<u4").tofile(tmp_path / "train.bin")
    np.save(tmp_path / "shard.npy", np.array([1, 2], "<u2"))

    def tokens(path, dtype):
        load = {"kind": "load_tokens", "path": path, "dtype": dtype}
        return run_stages({"t": load, "n": {"kind": "count", "input": "t"}}).metrics["n"]["tokens"]

    assert [tokens("train.bin", dtype) for dtype in ("uint32", "uint16")] == [4, 8]
    with pytest.raises(InputError, match="its header says uint16, not int32"):
        tokens("shard.npy", "int32")


@pytest.mark.parametrize("options", [{"format": "nanogpt"}, {"dtype": "uint32"}])
def test_bare_ids_of_64_bits_are_not_counted_twice(tmp_path, options):
    np.arange(1, 101, dtype="<i8").tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match="seem to have 64 bits"):
        open_tokens(tmp_path / "a.bin", **options)
