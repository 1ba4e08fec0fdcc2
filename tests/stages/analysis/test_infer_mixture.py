import json
from dataclasses import replace

import pytest
import regex

import corpus_pipeline
from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.tokenizer.formats import tiktoken_ranks
from tests.tokenizer.samples import read_bpe

TEXT = {
    name: {"kind": "load", "path": f"builtin:{name}", "document_per": "paragraph"}
    for name in ("hindi", "english", "code")
}


def trained_on(**weights):
    return {
        "text": {"kind": "mix", "weights": weights, "bytes": "1MB", "when_short": "repeat"},
        "bpe": {"kind": "train_bpe", "input": "text", "vocab_size": 900},
    }


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def infer(run_stages, cache):
    def run(stages, inputs=tuple(TEXT), tokenizer="bpe"):
        stage = {"kind": "infer_mixture", "tokenizer": tokenizer, "inputs": list(inputs)}
        run = run_stages(TEXT | stages | {"found": stage}, cache_dir=cache)
        metrics = json.loads((run.path / "found" / "metrics.json").read_text())
        manifest = json.loads((run.path / "manifest.json").read_text())
        return metrics, "\n".join(manifest["stages"]["found"]["warnings"]), run.path

    return run


@pytest.fixture
def bpe(infer):
    return read_bpe(infer(trained_on(hindi=7, english=3))[2] / "bpe" / "tokenizer.json")


def test_the_shares_are_recovered_and_lie_in_their_intervals(infer):
    metrics, warnings, _ = infer(trained_on(hindi=5, english=3, code=2))
    for name, share in {"hindi": 0.5, "english": 0.3, "code": 0.2}.items():
        assert metrics[f"{name}.share"] == pytest.approx(share, abs=0.005)
        assert share - 0.1 < metrics[f"{name}.share_low"] < share < metrics[f"{name}.share_high"]
    assert metrics["explained_merges"] == 1 and not warnings


@pytest.mark.parametrize("absent", TEXT)
def test_an_absent_candidate_gets_next_to_nothing(infer, absent):
    metrics, _, _ = infer(trained_on(**{name: 1 for name in TEXT if name != absent}))
    assert metrics[f"{absent}.share"] < 0.01


def test_a_share_that_is_held_at_a_bound_has_an_interval_around_the_truth(infer):
    metrics, _, _ = infer(trained_on(english=1), ["english", "hindi"])
    assert 0 == metrics["hindi.share_low"] < metrics["hindi.share_high"]
    assert metrics["english.share_low"] < metrics["english.share_high"] == 1


def test_a_missing_source_is_warned_of_and_its_merges_are_shown(infer):
    stages = trained_on(hindi=2, english=5, code=3) | {"report": {"kind": "report"}}
    metrics, warnings, path = infer(stages, ["english", "code"])
    assert metrics["english.share"] == pytest.approx(5 / 8, abs=0.01)
    assert "a large source seems to be missing" in warnings and warnings.isascii()
    merges = json.loads((path / "found" / "unexplained_merges.json").read_text())
    assert len(merges) == round((1 - metrics["explained_merges"]) * metrics["fitted_merges"])
    assert not any(
        merge["token"].strip().isascii() and "\\" not in merge["token"] for merge in merges
    )
    text = (path / "report" / "report.md").read_text()
    assert not regex.search(r"\p{Devanagari}", text + (path / "report" / "report.json").read_text())
    for start in (0, text.index("## Inferred mixture")):  # the warning comes before any share
        assert text.index("source seems to be missing", start) < text.index("62.", start)


def test_a_rank_file_has_the_shares_of_its_merges(infer, bpe, tmp_path):
    tiktoken_ranks.write(bpe, tmp_path, pytest.fail)
    ranks = {"kind": "load_tokenizer", "path": str(tmp_path / "tokenizer.tiktoken")}
    assert infer({"bpe": ranks})[0] == infer(trained_on(hindi=7, english=3))[0]


@pytest.mark.parametrize("position", [0, 200])
def test_merges_that_were_added_by_hand_change_little(infer, bpe, tmp_path, position):
    pairs = [(b"%d" % a, b"%d" % b) for a in range(10) for b in range(10)]
    ids, new = bpe.ordinary_ids(), [pair for pair in pairs if b"".join(pair) not in bpe.tokens]
    merges = list(bpe.merges)
    merges[position:position] = [(ids[left], ids[right]) for left, right in new]
    replace(bpe, tokens=[*bpe.tokens, *map(b"".join, new)], merges=merges).write(tmp_path)
    metrics, warnings, _ = infer({"bpe": {"kind": "load_tokenizer", "path": str(tmp_path)}})
    assert metrics["hindi.share"] == pytest.approx(0.7, abs=0.005)
    assert "extended" not in warnings and metrics["extended_after_merge"] is None


def test_an_extension_is_found_and_left_out(infer):
    more = {"kind": "train_bpe", "input": "hindi", "base": "bpe", "vocab_size": 1600}
    metrics, warnings, _ = infer(trained_on(english=3, code=1) | {"more": more}, tokenizer="more")
    assert metrics["english.share"] == pytest.approx(0.75, abs=0.01)
    assert "extended after merge 644." in warnings and "missing" not in warnings
    assert metrics["extended_after_merge"] == 644


def test_few_documents_give_shares_without_intervals(infer):
    whole = {"english": {"kind": "load", "path": "builtin:english", "document_per": "file"}}
    metrics, warnings, _ = infer(trained_on(hindi=7, english=3) | whole)
    assert metrics["hindi.share"] == pytest.approx(0.7, abs=0.02)
    assert metrics["hindi.share_low"] is None and "no intervals" in warnings


def test_what_cannot_be_inferred_is_refused(infer, tmp_path, load_documents):
    stages = trained_on(hindi=7, english=3)
    with pytest.raises(ConfigError, match="two candidates or more"):
        infer(stages, ["hindi"])
    with pytest.raises(PipelineError, match="it has 44 merges"):
        infer(stages | {"bpe": stages["bpe"] | {"vocab_size": 300}})
    foreign = {name: load_documents([name * 9], f"{name}.jsonl") for name in "xz"}
    with pytest.raises(PipelineError, match="hardly any of the tokenizer's merges"):
        infer(stages | foreign, foreign)
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    (tmp_path / "words.json").write_text(json.dumps({"version": "1.0", "model": model}))
    with pytest.raises(PipelineError, match="its model is WordLevel"):
        infer({"bpe": {"kind": "load_tokenizer", "path": "words.json"}})


def test_the_number_of_workers_changes_no_byte(tmp_path):
    found = {"kind": "infer_mixture", "tokenizer": "bpe", "inputs": ["text", "code"]}
    config = {"name": "x", "stages": TEXT | trained_on(hindi=7, english=3) | {"found": found}}
    runs = [
        corpus_pipeline.run(config, workers=n, out=tmp_path / f"{n}", cache_dir=tmp_path / f"c{n}")
        for n in (1, 3)
    ]
    assert len({(run.path / "found" / "metrics.json").read_bytes() for run in runs}) == 1
