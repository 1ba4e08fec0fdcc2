import random
import re

import pytest

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.pretokenize import shard_words
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.stages.base import Identity
from corpus_pipeline.stages.tokenizer.train_bpe import TrainBpe
from corpus_pipeline.tokenizer.training import memory
from tests.stages.trained import ENGLISH, training

WORDS = ["".join(random.Random(seed).choices("abcdefgh", k=5)) for seed in range(50)]
PHRASES = [" ".join(random.Random(seed).choices(WORDS, k=30)) for seed in range(2000)]  # 358 kB


@pytest.fixture
def limit(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 5000)
    return lambda size: monkeypatch.setattr(memory, "available_memory", lambda: size)


def advised(run_stages, corpus, settings):
    """Run until the refusal, and again on the sample that it names."""
    with pytest.raises(PipelineError, match="not enough memory") as raised:
        run_stages({"corpus": corpus, "bpe": training(**settings)}, workers=1)
    size = re.search(r"a sample stage with bytes: ([\d.]+\w+)", str(raised.value))[1]
    sample = {"kind": "sample", "input": "all", "bytes": size}
    return run_stages({"all": corpus, "corpus": sample, "bpe": training(**settings)})


def test_superwords_stop_early_and_name_a_sample_that_fits(
    run_stages, load_documents, limit, monkeypatch
):
    limit(300_000)
    tasks, step = [], shard_words.Counting.count_shard
    monkeypatch.setattr(
        shard_words.Counting,
        "count_shard",
        lambda *arguments: tasks.append(arguments[1]) or step(*arguments),
    )
    run = advised(run_stages, load_documents(PHRASES), {"vocab_size": 500, "superwords_from": 400})
    assert run.metrics["bpe"]["vocab_size"] == 500
    assert run.metrics["corpus"]["bytes"] > 300_000 / memory.FROM_TOKENS / 8
    assert sum(shard.bytes for shard in set(tasks)) < run.metrics["all"]["bytes"] / 2


def test_words_that_repeat_get_a_sample_that_fits_too(run_stages, limit):
    limit(50_000)
    assert advised(run_stages, ENGLISH, {"vocab_size": 300}).metrics["bpe"]["vocab_size"] == 300


def test_repeated_text_is_not_mistaken_for_too_much(run_stages, load_documents, limit):
    limit(300_000)
    corpus, bpe = load_documents(PHRASES[:200] * 10), training(vocab_size=500, superwords_from=400)
    assert run_stages({"corpus": corpus, "bpe": bpe}).metrics["bpe"]["vocab_size"] == 500


def test_the_estimate_grows_with_the_text_only_where_words_do_not_repeat():
    def growth(**settings):
        stage = TrainBpe.model_validate(training(vocab_size=32_000, **settings))
        return stage.estimate(1e11, Identity()).memory / stage.estimate(1e9, Identity()).memory

    assert growth() == pytest.approx(10)
    assert growth(superwords_from=25_000) == growth(pattern="none") == pytest.approx(100)
