import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline.engine.cache import digests, input_digests
from corpus_pipeline.engine.executors import ThreadExecutor
from corpus_pipeline.engine.runs import directory as run_directory
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.corpus.truncate import Truncate
from tests.engine.runs import artifacts, computed
from tests.support import ROOT

HINDI = ROOT / "corpus_pipeline" / "builtin" / "text" / "hindi"
ALL = ["corpus", "parts", "budget", "clipped", "bpe", "counts", "dataset", "report"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the Hindi config on a copy of its text, in a project that has been run once."""
    shutil.copytree(HINDI, tmp_path / "project" / "data")
    config = (ROOT / "configs" / "hindi_bpe.yml").read_text().replace("builtin:hindi", "data")
    (tmp_path / "project" / "c.yml").write_text(
        config.replace("vocab_size: 2000", "vocab_size: 400")
    )
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(input_digests, "_SETTLED_NS", 0)  # so that digests are remembered at once
    monkeypatch.setattr(run_directory, "LINK_ABOVE_BYTES", 20_000)

    def run(**overrides):
        return corpus_pipeline.run("c.yml", overrides=overrides)

    run.first = run()
    return run


def test_a_second_run_reuses_everything_and_reads_no_input(run, monkeypatch):
    assert computed(run.first.manifest) == ALL
    hashed, plain = [], digests._hash
    monkeypatch.setattr(digests, "_hash", lambda blocks: hashed.extend(blocks) or plain(blocks))
    second = run()
    assert computed(second.manifest) == []
    assert [Path(path).name for path, *_ in hashed] == ["config.yml"]
    assert artifacts(second.path) == artifacts(run.first.path)
    assert Path("runs/c/latest").resolve() == second.path


def test_a_cached_run_loads_no_heavy_library(run):
    code = (
        "import sys, corpus_pipeline; corpus_pipeline.run('c.yml');"
        "print(*{'numba', 'numpy', 'pyarrow', 'tokenizers', 'fsspec'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == []


def test_another_vocabulary_size_reruns_only_the_merges_and_what_follows(run):
    again = run(vars={"vocab_size": 450})
    assert computed(again.manifest) == ["bpe", "counts", "dataset", "report"]
    assert re.search(r"bpe \(count_words of \S+\): reused", (again.path / "run.log").read_text())


def test_moving_the_project_or_touching_an_input_changes_no_key(run, tmp_path):
    os.chdir(Path.cwd().rename(tmp_path / "moved [1]"))
    next(Path("data").iterdir()).touch()
    assert computed(run().manifest) == []
    assert computed(run(vars={"vocab_size": 450}).manifest)[0] == "bpe"


def test_one_changed_byte_reruns_everything_though_size_and_time_are_kept(run):
    file = sorted(Path("data").iterdir())[3]
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b" ", b"-", 1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert computed(run().manifest) == ALL


def test_renaming_a_stage_recomputes_only_what_prints_its_name(run):
    Path("c.yml").write_text(Path("c.yml").read_text().replace("clipped", "short"))
    assert computed(run().manifest) == ["report"]


def test_a_mixture_s_source_names_reach_later_stages(run_stages, load_documents):
    def run(name):
        return run_stages(
            {
                name: load_documents(["ab", "cd"]),
                "mix": {"kind": "mix", "weights": {name: 1}},
                "later": {"kind": "sample", "input": "mix", "bytes": 3},
            }
        )

    run("one")
    assert computed(run("two").manifest) == ["mix", "later"]


def test_an_artifact_edited_through_a_run_directory_is_rebuilt(run):
    good = artifacts(run.first.path)
    file = run.first.path / "dataset" / "tokens.bin"
    before = file.stat()
    assert (before.st_nlink, before.st_mode & 0o222) == (2, 0)
    file.chmod(0o644)
    file.write_bytes(bytes(before.st_size))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    (run.first.path / "bpe" / "tokenizer.json").write_text("a copy, so the cache is unharmed")
    again = run()
    assert computed(again.manifest) == ["dataset"]
    assert artifacts(again.path) == good


@pytest.mark.parametrize("edited", [0, 1, 2])
def test_where_read_only_does_not_protect_an_edit_reaches_no_other_run(run, monkeypatch, edited):
    monkeypatch.setattr(os, "access", lambda path, mode: True)  # as for root
    files = [done.path / "dataset/tokens.bin" for done in (run.first, run(), run())]
    good = files[0].read_bytes()
    files[edited].chmod(0o644)
    files.pop(edited).write_bytes(b"edited")
    assert {file.read_bytes() for file in [*files, run().path / "dataset/tokens.bin"]} == {good}


@pytest.mark.parametrize("damage", ["flip", "delete"])
def test_whichever_file_of_the_cache_is_damaged_it_is_never_served(run_stages, tmp_path, damage):
    stages = {
        "text": {"kind": "load", "path": "builtin:english"},
        "some": {"kind": "sample", "input": "text", "bytes": 9000},
    }
    export = {"out": {"kind": "export", "input": "some", "format": "jsonl"}}
    good = artifacts(run_stages(stages | export, cache_dir="other").path)
    run_stages(stages, cache_dir="sound")
    files = [p for p in Path("sound").glob("[emst]*/**/*") if p.is_file() and p.stat().st_size]
    assert len(files) > 12
    for index, name in enumerate(path.relative_to("sound") for path in files):
        file = shutil.copytree("sound", tmp_path / f"cache{index}") / name
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.unlink()
        if damage == "flip":
            file.write_bytes(content)
        assert artifacts(run_stages(stages | export, cache_dir=f"cache{index}").path) == good


def test_a_run_directory_outlives_the_cache_and_its_config_runs_from_anywhere(run, tmp_path):
    good = artifacts(run.first.path)
    shutil.rmtree("runs/.cache")
    assert artifacts(run.first.path) == good
    os.chdir(tmp_path)
    assert artifacts(corpus_pipeline.run(run.first.path / "config.yml").path) == good


def test_input_folders_are_never_written_to(run):
    assert sorted(os.listdir("data")) == sorted(os.listdir(HINDI))
    assert Path("data").stat().st_mtime_ns == HINDI.stat().st_mtime_ns


def test_warnings_are_given_again_when_a_result_is_reused(run_stages, load_documents, capsys):
    stages = {"a": load_documents(["x"]), "b": {"kind": "sample", "input": "a", "bytes": 9}}
    run_stages(stages)
    first = capsys.readouterr().err
    assert first.startswith("warning: b: the input has 1 byte")
    run_stages(stages)
    assert capsys.readouterr().err == first


def test_digests_of_large_files_are_as_documented(tmp_path, monkeypatch):
    from hashlib import sha256

    from blake3 import blake3

    monkeypatch.setattr(digests, "BLOCK_BYTES", 1_000_000)
    data = bytes(range(256)) * 10_000
    (tmp_path / "f").write_bytes(data)
    blocks = b"".join(blake3(data[at : at + 10**6]).digest() for at in range(0, len(data), 10**6))
    files = [(str(tmp_path / "f"), size) for size in (len(data), 10**6, 0)]
    assert digests.digest_files(files, ThreadExecutor(2)) == [
        f"blake3-blocks:{blake3(blocks).hexdigest()}",
        f"sha256:{sha256(data[: 10**6]).hexdigest()}",
        f"sha256:{sha256().hexdigest()}",
    ]


def test_a_stage_that_declares_no_use_for_the_seed_never_sees_it(run_stages, monkeypatch):
    seen, plain = [], Truncate.run
    monkeypatch.setattr(Truncate, "run", lambda s, job: seen.append(s.seed) or plain(s, job))
    stages = {
        "text": {"kind": "load", "path": "builtin:english"},
        "head": {"kind": "truncate", "input": "text", "max_documents": 1},
    }
    run_stages(stages, seed=7)
    monkeypatch.setattr(Truncate, "random", Stage.random)  # as if it had declared nothing
    for seed in (7, 8):
        run_stages(stages, seed=seed)
    assert seen == [0, 7, 8]
