import pytest

from corpus_pipeline import PipelineError
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.metrics.accounts import account
from corpus_pipeline.stages.corpus.pools import Pool

BALANCED = {"input_documents": 9, "documents": 5, "dropped": 4, "dropped.duplicate": 4}


def test_a_loader_took_in_what_it_kept_and_what_it_dropped():
    assert account({"documents": 5, "dropped": 2, "dropped.empty": 2}) == (7, 0, 5, {"empty": 2})


@pytest.mark.parametrize("key", [*BALANCED, "repeated", "left_out", "left_out.not_drawn"])
def test_any_figure_that_is_off_by_one_is_an_error(key):
    assert account(BALANCED) == (9, 0, 5, {"duplicate": 4})
    with pytest.raises(PipelineError, match="the documents do not add up"):
        account(BALANCED | {key: BALANCED.get(key, 0) + 1})


def test_a_stage_that_loses_a_document_stops_the_run(run_stages, load_documents, monkeypatch):
    select = Shard.select
    monkeypatch.setattr(Shard, "select", lambda s, path, a, b: select(s, path, a[1:], b[1:]))
    stages = {
        "text": load_documents(["a", "b", "c", "c"]),
        "cleaned": {"kind": "clean", "input": "text", "dedup": True},
    }
    with pytest.raises(PipelineError, match=r"4 went in .* but 2 came out, 1 count as removed"):
        run_stages(stages)


def test_a_source_of_a_mix_may_be_called_dropped(run_stages, load_documents):
    run = run_stages(
        {"dropped": load_documents(["a"]), "m": {"kind": "mix", "inputs": ["dropped"]}}
    )
    assert account(run.metrics["m"]) == (1, 0, 1, {})


@pytest.mark.parametrize("when_short", ["keep", "repeat"])
def test_a_sample_that_loses_part_of_a_whole_pass_stops_the_run(
    run_stages, load_documents, monkeypatch, when_short
):
    draw = Pool.draw
    monkeypatch.setattr(Pool, "draw", lambda pool, budget, folder: draw(pool, 1, folder))
    sample = {"kind": "sample", "input": "text", "bytes": 9, "when_short": when_short}
    with pytest.raises(PipelineError, match="the documents do not add up"):
        run_stages({"text": load_documents(["a", "b", "c"]), "drawn": sample})


@pytest.mark.parametrize("texts", [["", ""], ["", "a", "", "", "b", ""]])
def test_a_whole_pass_has_the_empty_documents_too(run_stages, load_documents, texts):
    sample = {"kind": "sample", "input": "text", "bytes": 9, "when_short": "keep"}
    run = run_stages({"text": load_documents(texts), "drawn": sample})
    assert account(run.metrics["drawn"]) == (len(texts), 0, len(texts), {})
