from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from corpus_pipeline.corpus.shards import Corpus, Origins, write_shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError


def stored(stem, documents, fields=None, **options):
    count = len(documents)
    origins = Origins([f"{stem.name}.jsonl"], np.zeros(count, int), np.arange(1, count + 1))
    return write_shard(stem, Texts.of(documents), origins, fields and pa.table(fields), **options)


def test_a_selection_may_reorder_or_repeat_documents(tmp_path):
    shard = stored(tmp_path / "s", ["aa", "bb", "cc"], {"id": [0, 1, 2]})
    for which in ([2, 0, 1], [0, 0, 1]):
        chosen = shard.select(tmp_path / "kept.npy", np.array(which), np.full(3, 2))
        assert chosen.texts().strings() == ["abc"[index] * 2 for index in which]
        assert chosen.origins().lines.tolist() == [index + 1 for index in which]
        assert chosen.fields()["id"].to_pylist() == which


def test_text_can_come_from_a_store(tmp_path):
    documents = ["one", "two", "three"]
    with_gaps = Texts.of(["-", "one", "-", "two", "three"]).take(np.array([1, 3, 4]))
    shard = stored(tmp_path / "s", documents, with_text=False)
    shard = replace(shard, store=SimpleNamespace(read=with_gaps.take))
    assert not list(tmp_path.glob("*.utf8"))
    chosen = shard.select(tmp_path / "kept.npy", np.array([1, 2]), np.array([3, 2]))
    assert chosen.texts().strings() == ["two", "th"]


def test_shards_with_different_fields_get_one_schema(tmp_path):
    corpus = Corpus(
        [
            stored(tmp_path / "a", ["a"], {"score": [3], "url": [None]}),
            stored(tmp_path / "b", ["b"]),
            stored(tmp_path / "c", ["c"], {"url": ["007"], "score": [2.5], "safe": [True]}),
        ]
    )
    assert corpus.shards[1].fields().to_pylist() == [{}]
    schema = corpus.field_schema()
    assert pa.concat_tables(shard.fields(schema) for shard in corpus.shards).to_pydict() == {
        "score": [3, None, 2.5],
        "url": [None, None, "007"],
        "safe": [None, None, True],
    }


def test_a_field_whose_type_varies_is_refused_with_both_places(tmp_path):
    a = stored(tmp_path / "a", ["a", "a"], {"id": [None, 1], "ok": [True, False]})
    corpus = Corpus([a, stored(tmp_path / "b", ["b"], {"id": ["x"]})])
    assert corpus.field_schema(["ok"]).names == ["ok"]
    with pytest.raises(InputError, match=r"b.jsonl:1: .*'id' is text .* a number at a.jsonl:2"):
        corpus.field_schema()


@pytest.mark.parametrize(
    ("cell", "parses_as", "values"),
    [("2.5", "double", [1984, 2.5]), ("Emma", None, ["1984", "Emma"])],
)
def test_cells_get_a_type_only_if_every_shard_agrees(tmp_path, cell, parses_as, values):
    def shard(name, cell, parses_as):
        field = pa.field("x", pa.large_string(), metadata=parses_as and {"parses_as": parses_as})
        return stored(tmp_path / name, ["a"], pa.table([[cell]], schema=pa.schema([field])))

    corpus = Corpus([shard("a", "1984", "int64"), shard("b", cell, parses_as)])
    assert [s.fields(corpus.field_schema())["x"][0].as_py() for s in corpus.shards] == values


def test_an_integer_is_never_rounded_to_fit_a_column_of_floats(tmp_path):
    a = stored(tmp_path / "a", ["a"], {"id": [2**60 + 1]})
    schema = Corpus([a, stored(tmp_path / "b", ["b"], {"id": [0.5]})]).field_schema()
    with pytest.raises(InputError, match=r"a.jsonl:1: .*would round"):
        a.fields(schema)
