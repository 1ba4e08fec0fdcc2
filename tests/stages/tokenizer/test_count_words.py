from collections import Counter

import pytest
import regex

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.pretokenize import shard_words
from corpus_pipeline.pretokenize.patterns import NAMED
from corpus_pipeline.pretokenize.word_counts import WordCounts
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.stages.tokenizer import count_words
from tests.pretokenize.tricky_text import random_documents
from tests.stages.trained import ENGLISH, HINDI, training, warnings_of
from tests.tokenizer.samples import OLD_LIBRARY


def counting(**settings):
    return {"kind": "count_words", "input": "corpus", **settings}


@pytest.mark.parametrize("block_bytes", [500, 20_000, 10**6])
def test_any_tree_gives_the_words_in_first_seen_order(
    run_stages, load_documents, tmp_path, monkeypatch, block_bytes
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(count_words, "FAN_IN", 3)
    merged, merge = [], shard_words._merged
    monkeypatch.setattr(shard_words, "_merged", lambda f: merged.append(len(f)) or merge(f))
    documents = [document for document in random_documents(200) if document]
    run = run_stages({"corpus": load_documents(documents), "words": counting()})
    expected = Counter(word for text in documents for word in regex.findall(NAMED["o200k"], text))
    (file,) = tmp_path.glob("runs/.cache/entries/**/words.bin")
    counts = WordCounts.load(file)
    assert list(zip(counts.words.strings(), counts.counts, strict=True)) == list(expected.items())
    assert run.metrics["words"]["words"] == expected.total()
    assert run.metrics["words"]["distinct_words"] == len(expected)
    assert max(merged) <= 3
    assert {500: len(merged) > 20, 20_000: merged[0] > 1, 10**6: merged == [1]}[block_bytes]


def test_a_pattern_that_splits_words_apart_gets_its_floor_and_a_better_one(
    run_stages, load_documents, capsys
):
    corpus = load_documents(["हिन्दी विकिपीडिया"])
    for pattern, floor in (("gpt2", "8.00"), ("cl100k", "5.00")):
        run_stages({"corpus": corpus, "bpe": training(vocab_size=260, pattern=pattern)})
        assert regex.search(
            f"below {floor} tokens per word; .* pattern: o200k", warnings_of(capsys)
        )


def test_joiners_inside_words_call_for_indic(run_stages, load_documents, capsys):
    run_stages({"corpus": load_documents(["می\u200cخواهم بروم"]), "words": counting()})
    assert regex.search("below 1.50 tokens per word; .* pattern: indic", warnings_of(capsys))


@pytest.mark.parametrize(("corpus", "pattern"), [(HINDI, "o200k"), (ENGLISH, "gpt2")])
def test_a_pattern_that_suits_the_text_gets_no_advice(run_stages, capsys, corpus, pattern):
    run_stages({"corpus": corpus, "words": counting(pattern=pattern)})
    assert not warnings_of(capsys)


def test_counting_without_memory_says_what_to_change(run_stages, monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr(shard_words.Counting, "count_shard", refuse)
    with pytest.raises(PipelineError, match="Put a sample stage before"):
        run_stages({"corpus": ENGLISH, "words": counting()})


@pytest.mark.library
def test_a_regex_that_backtracks_without_end_names_the_document(run_stages, load_documents):
    # Each version of tokenizers gives up quickly on a different case.
    source = "(a|aa)+(?=b)" if OLD_LIBRARY else r"\s+(?!\S)|\s+|\S+"
    text = "a" * 60 if OLD_LIBRARY else " " * 2_000_000 + "a"
    corpus, pattern = load_documents(["b", text]), {"regex": source}
    with pytest.raises(PipelineError, match=r"documents\.jsonl:2: tokenizers"):
        run_stages({"corpus": corpus, "words": counting(pattern=pattern)})
