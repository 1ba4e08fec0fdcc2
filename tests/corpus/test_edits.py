import json

import numpy as np

from corpus_pipeline.corpus import edits
from corpus_pipeline.corpus.edits import Edit, store_edit
from corpus_pipeline.corpus.shards import Origins, write_shard
from corpus_pipeline.corpus.texts import Texts


def test_dropped_rows_are_what_json_would_write(tmp_path, monkeypatch):
    monkeypatch.setattr(edits, "_ROWS_PER_WRITE", 7)
    rng = np.random.default_rng(0)
    names = ["a.txt", 'हि "%s"\\\n\0.txt', "not-utf8-\udcff"]
    files, lines = rng.integers(0, 3, 99), rng.integers(1, 11, 99) * 10 ** rng.integers(0, 12, 99)
    shard = write_shard(tmp_path / "s", Texts.of(["x"] * 99), Origins(names, files, lines))
    drop = {"first": rng.random(99) < 0.4, "where.भाषा": rng.random(99) < 0.4}
    stored = store_edit(lambda shard: Edit(drop), shard, tmp_path)

    rows = [
        {"file": names[files[index]], "line": int(lines[index]), "reason": reasons[0]}
        for index in range(99)
        if (reasons := [reason for reason in drop if drop[reason][index]])
    ]
    expected = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    assert edits.dropped_rows((shard, stored, tmp_path)) == expected.encode(
        errors="backslashreplace"
    )
    assert stored["counts"]["dropped"] == len(rows)
    assert stored["counts"]["dropped.first"] == drop["first"].sum()
