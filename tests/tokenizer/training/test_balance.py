from collections import Counter
from pathlib import Path

import pytest
import regex

import corpus_pipeline
from corpus_pipeline.errors import PipelineError
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.tokenizer.training import balance as balancing
from corpus_pipeline.tokenizer.training import counting
from corpus_pipeline.tokenizer.training.balance import WEIGHT_UNIT
from corpus_pipeline.tokenizer.training.plan import untrained
from tests.bpe.train.naive_training import learn_naively
from tests.stages.trained import (
    ENGLISH,
    HINDI,
    artifact,
    bpe_of,
    encode_naively,
    file_of,
    training,
    warnings_of,
)
from tests.tokenizer.samples import library_ids

TEXT = Path(corpus_pipeline.__file__).parent / "builtin" / "text"
LINES = {
    name: (TEXT / "parallel" / f"{name}.txt").read_text("utf-8").splitlines()
    for name in ("hindi", "english")
}


@pytest.fixture
def balance(run_stages, load_documents):
    def run(stages=None, **settings):
        balanced = {"input": "text", "vocab_size": 900, "balance_on": ["in_hindi", "in_english"]}
        defaults = {
            "hindi": HINDI,
            "english": ENGLISH,
            **{
                f"in_{name}": load_documents(lines, f"{name}.jsonl")
                for name, lines in LINES.items()
            },
            "text": {"kind": "mix", "inputs": ["hindi", "english"]},
            "small": training(input="english", vocab_size=300),
            "bpe": training(**balanced | settings),
        }
        return run_stages(defaults | (stages or {}))

    return run


def costs(run, stage="bpe"):
    return [sum(map(len, library_ids(file_of(run, stage), lines))) for lines in LINES.values()]


@pytest.mark.library
@pytest.mark.parametrize("settings", [{}, {"superwords_from": 800}, {"base": "small"}])
def test_the_same_sentences_come_to_cost_the_same(balance, capsys, settings):
    run = balance({"plain": training(input="text", vocab_size=900, **settings)}, **settings)
    record, before, after = artifact(run, "bpe/balance.json"), costs(run, "plain"), costs(run)
    assert record["sources"] == ["hindi", "english"]
    assert record["parallel"] == ["in_hindi", "in_english"]
    assert record["rounds"][record["chosen"]]["tokens"] == after
    assert record["unweighted"]["tokens"] == before
    assert max(after) / min(after) < 1.021 < max(before) / min(before)
    assert run.metrics["bpe"]["bytes"] == pytest.approx(run.metrics["text"]["bytes"], rel=0.002)
    assert "balance_on" not in warnings_of(capsys)


def test_the_result_is_naive_training_on_the_recorded_weights(balance, load_documents):
    run = balance(
        {name: load_documents(lines, f"{name}.jsonl") for name, lines in LINES.items()},
        vocab_size=330,
    )
    record, start = artifact(run, "bpe/balance.json"), untrained([], Pattern.named("o200k"), None)
    counts = Counter()
    for lines, weight in zip(
        LINES.values(), record["rounds"][record["chosen"]]["weights"], strict=True
    ):
        for word in (word for line in lines for word in regex.findall(NAMED["o200k"], line)):
            counts[word] += int(weight * WEIGHT_UNIT)
    words = [(encode_naively(start, word.encode()), count) for word, count in counts.items()]
    assert len(record["rounds"]) > 1
    assert bpe_of(run).merges == learn_naively(words, start.tokens, 330)[1]


def test_each_source_is_counted_once_however_many_rounds(balance, monkeypatch):
    counted, count = [], counting.count_words
    monkeypatch.setattr(
        counting, "count_words", lambda texts, *rest: counted.append(texts) or count(texts, *rest)
    )
    run = balance({"small": ENGLISH})
    assert len(artifact(run, "bpe/balance.json")["rounds"]) > 1
    text_bytes = sum(texts.sizes.sum() for texts in counted if len(texts) != len(LINES["hindi"]))
    assert text_bytes == run.metrics["text"]["bytes"]


@pytest.mark.library
def test_a_language_with_too_little_text_is_named_and_starves_no_other(balance, capsys):
    little = {"kind": "sample", "input": "all_english", "bytes": 3000}
    run = balance({"all_english": ENGLISH, "english": little})
    assert "too little text for 'english'" in warnings_of(capsys)
    assert artifact(run, "bpe/balance.json")["short_of_text"] == ["english"]
    assert costs(run)[0] < 1.05 * costs(balance())[0]  # Hindi, against its cost with ample English


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input": "hindi"}, "Train on a mix"),
        ({"balance_on": ["in_hindi"]}, "it lists 1, but .* in this order: hindi, english"),
        ({"balance_on": ["in_hindi", "english"]}, "'in_hindi' has 40, so they are not parallel"),
        ({"balance_on": ["in_english", "in_hindi"]}, "looks like the language of 'english'"),
    ],
)
def test_text_that_cannot_be_balanced_on_is_refused(balance, settings, message):
    with pytest.raises(PipelineError, match=message):
        balance(**settings)


def test_doubtful_parallel_text_gets_a_warning(balance, load_documents, capsys):
    balance({"in_english": load_documents(sorted(LINES["english"]))})
    assert "do not follow those of 'in_hindi'" in warnings_of(capsys)
    greek = [
        line.translate({code: code + 0x350 for code in range(97, 123)}) for line in LINES["english"]
    ]
    balance({"in_english": load_documents(greek)})
    assert "'english', but does not look like its language" in warnings_of(capsys)


@pytest.mark.library
@pytest.mark.parametrize("style", ["byte_level", "sentencepiece"])
def test_a_source_that_the_mapping_leaves_out_keeps_its_share(balance, monkeypatch, style):
    weights, plain = [], balancing.concatenate
    monkeypatch.setattr(balancing, "concatenate", lambda c, w: weights.append(w) or plain(c, w))
    stages = {
        "code": {"kind": "load", "path": "builtin:code"},
        "text": {"kind": "mix", "inputs": ["hindi", "code", "english"]},
    }
    run = balance(stages, style=style, balance_on={"english": "in_english", "hindi": "in_hindi"})
    record, after = artifact(run, "bpe/balance.json"), costs(run)
    assert record["sources"] == ["english", "hindi"]
    assert record["rounds"][record["chosen"]]["tokens"] == after[::-1]
    assert max(after) / min(after) < 1.021
    assert {each[2] for each in weights if len(each) == 3} == {WEIGHT_UNIT}
    assert run.metrics["bpe"]["bytes"] == pytest.approx(run.metrics["text"]["bytes"], rel=0.005)


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({"hindi": "in_hindi", "englsh": "in_english"}, "no text from a source 'englsh'"),
        ({"hindi": "in_hindi"}, "Map two or more"),
        ({"hindi": "in_hindi", "english": "nothing"}, "no stage is called 'nothing'"),
    ],
)
def test_a_wrong_mapping_is_named(balance, mapping, message):
    with pytest.raises(PipelineError, match=message):
        balance(balance_on=mapping)
