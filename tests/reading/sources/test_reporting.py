"""Skipped files and folder warnings in a run's results."""

import json


def test_skipped_files_and_warnings_are_right_on_every_run(save, run_stages, tmp_path):
    def run():
        result = run_stages({"corpus": {"kind": "load", "path": "."}})
        rows = (result.path / "corpus" / "skipped_files.jsonl").read_text().splitlines()
        assert result.metrics["corpus"]["skipped_files"] == len(rows)
        entry = result.manifest["stages"]["corpus"]
        return entry["cached"], [json.loads(row) for row in rows], entry["warnings"]

    save("train.jsonl", '{"text": "one"}\n'), save("README.md")
    readme = {"file": "README.md", "reason": "documentation"}
    assert run() == (False, [readme], [])
    save(".DS_Store")
    assert run() == (True, [readme], [])

    save("wiki_00")
    _, rows, [warning] = run()
    assert rows == [readme, {"file": "wiki_00", "reason": "unknown suffix"}]
    assert "'wiki_00'" in warning and str(tmp_path) not in warning
    assert run() == (True, rows, [warning])
