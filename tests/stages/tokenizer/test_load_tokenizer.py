import json
import re
from importlib.metadata import version

import huggingface_hub
import pytest

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.tokenizer.formats.hub import hub_files
from tests.tokenizer.samples import from_hub, read_bpe, small_bpe, written

MINI = "sentence-transformers/all-MiniLM-L6-v2"


def loading(**settings):
    return {"tokenizer": {"kind": "load_tokenizer", **settings}}


def test_a_folder_is_reused_until_its_tokenizer_changes(run_stages, tmp_path):
    def cached():
        run = run_stages(loading(path=str(tmp_path / "mine")))
        assert read_bpe(run.path / "tokenizer/tokenizer.json") == bpe
        assert run.metrics["tokenizer"] == {"vocab_size": 317, "special_tokens": 1}
        return run.manifest["stages"]["tokenizer"]["cached"]

    written(bpe := small_bpe(), tmp_path / "mine")
    assert [cached(), cached()] == [False, True]
    written(bpe := small_bpe("gpt2"), tmp_path / "mine")
    assert not cached()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "set path"),
        ({"path": "a", "hub": "b/c"}, "Keep one"),
        ({"path": "a", "revision": "main"}, "belongs to hub"),
        ({"hub": "./a/b/c"}, "use path"),
        ({"path": "a.tiktoken"}, "holds no pattern"),
        ({"path": "a", "special_tokens": {"<x>": "-1"}}, "-1 is not an id"),
    ],
)
def test_mistakes_are_found_without_reading_anything(settings, message, run_stages):
    with pytest.raises(ConfigError, match=message):
        run_stages(loading(**settings))


@pytest.mark.hub
def test_the_version_of_sentencepiece_is_recorded_only_for_its_models(run_stages, tmp_path):
    model = run_stages(loading(path=str(from_hub("google-t5/t5-small", "spiece.model"))))
    assert model.manifest["versions"]["sentencepiece"] == version("sentencepiece")
    other = run_stages(loading(path=str(written(small_bpe(), tmp_path))))
    assert "sentencepiece" not in other.manifest["versions"]


@pytest.mark.hub
def test_the_hubs_commit_is_recorded_and_then_needs_no_network(run_stages, monkeypatch):
    commit = from_hub(MINI).parent.name
    run = run_stages(loading(hub=MINI))
    assert commit in json.dumps(run.manifest["stages"]["tokenizer"])
    assert json.loads((run.path / "tokenizer/tokenizer.json").read_bytes())["padding"] is None
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)
    pinned = run_stages(loading(hub=MINI, revision=commit))
    assert pinned.manifest["stages"]["tokenizer"]["cached"]


@pytest.fixture
def offline_cache(tmp_path, monkeypatch):
    """The Hub's cache, holding `a/b`, which has vocab.json and is known to lack tokenizer.json."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    commit = "c" * 40
    snapshot = [f"snapshots/{commit}/{name}" for name in ("vocab.json", "merges.txt")]
    for name in ("refs/main", f".no_exist/{commit}/tokenizer.json", *snapshot):
        (file := tmp_path / "models--a--b" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(commit)
    return commit


def test_offline_a_branch_is_its_last_known_commit(offline_cache, caplog):
    files = hub_files("a/b")
    assert [path.name for path in files.paths()] == ["vocab.json", "merges.txt"]
    assert files.commit == offline_cache
    assert "the cache lacks tokenizer_config.json" in caplog.text


def test_offline_an_unseen_repository_gets_a_remedy(offline_cache):
    with pytest.raises(InputError, match=re.escape("a/c on the Hub: tokenizer.json is not in the")):
        hub_files("a/c")
