import numpy as np

from corpus_pipeline.corpus.shards import Origins, write_shard
from corpus_pipeline.corpus.texts import Texts


def stored(stem, documents, **options):
    count = len(documents)
    origins = Origins([f"{stem.name}.jsonl"], np.zeros(count, int), np.arange(1, count + 1))
    return write_shard(stem, Texts.of(documents), origins, **options)


def test_a_selection_may_reorder_or_repeat_documents(tmp_path):
    shard = stored(tmp_path / "s", ["aa", "bb", "cc"])
    for which in ([2, 0, 1], [0, 0, 1]):
        chosen = shard.select(tmp_path / "kept.npy", np.array(which), np.full(3, 2))
        assert chosen.texts().strings() == ["abc"[index] * 2 for index in which]
        assert chosen.origins().lines.tolist() == [index + 1 for index in which]
