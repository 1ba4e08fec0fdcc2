import json
import subprocess
import sys
import unicodedata

import pytest
import tokenizers

from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.pretokenize import shard_words
from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.reading.formats import blocks
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.training import phases
from corpus_pipeline.tokenizer.training.plan import untrained
from tests.pretokenize.tricky_text import random_documents
from tests.stages.trained import (
    ENGLISH,
    HINDI,
    artifact,
    bpe_of,
    file_of,
    train_naively,
    training,
    warnings_of,
)
from tests.tokenizer.samples import END, OLD_LIBRARY, library_ids

DOCUMENTS = [document for document in random_documents(80) if document]
needs_a_trainer = pytest.mark.skipif(not OLD_LIBRARY, reason="tokenizers 1.0 has no BpeTrainer")


@pytest.fixture
def train(run_stages, load_documents):
    def run(documents=DOCUMENTS, **settings):
        return run_stages({"corpus": load_documents(documents), "bpe": training(**settings)})

    return run


def bpe_trainer_model(documents, source, vocab_size, special_tokens=()):
    from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    splits = [Split(tokenizers.Regex(source), "isolated")] if source else []
    tokenizer.pre_tokenizer = Sequence([*splits, ByteLevel(False, use_regex=False)])
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=vocab_size,
        initial_alphabet=ByteLevel.alphabet(),
        special_tokens=list(special_tokens),
        show_progress=False,
    )
    tokenizer.train_from_iterator(documents, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], model["merges"]


def our_model(run):
    model = artifact(run, "bpe/tokenizer.json")["model"]
    return model["vocab"], model["merges"]


@pytest.mark.library
@needs_a_trainer
@pytest.mark.parametrize("pattern", [*NAMED, "none", {"regex": r"\p{L}+"}])
@pytest.mark.parametrize("vocab_size", [700, 50_000])
def test_vocabulary_and_merges_equal_bpe_trainers(train, pattern, vocab_size):
    source = pattern["regex"] if isinstance(pattern, dict) else NAMED.get(pattern)
    run = train(vocab_size=vocab_size, pattern=pattern, special_tokens=[END, "<pad>"])
    assert our_model(run) == bpe_trainer_model(DOCUMENTS, source, vocab_size, [END, "<pad>"])


@pytest.mark.library
@needs_a_trainer
def test_a_real_corpus_gives_bpe_trainers_32000_tokens(run_stages, shared_data):
    corpus = {"kind": "load", "path": str(shared_data / "corpora" / "hin.jsonl.zst")}
    text = {"kind": "export", "input": "corpus", "format": "jsonl"}
    run = run_stages({"corpus": corpus, "text": text, "bpe": training(vocab_size=32_000)})
    with (run.path / "text" / "corpus.jsonl").open("rb") as file:
        documents = [json.loads(line)["text"] for line in file]
    assert our_model(run) == bpe_trainer_model(documents, NAMED["o200k"], 32_000)


@pytest.mark.parametrize(
    ("pattern", "settings", "rules"),
    [
        ("o200k", {}, {}),
        ("gpt2", {"min_pair_count": 9}, {"min_pair_count": 9}),
        ("cl100k", {"max_token_bytes": 4}, {"max_token_bytes": 4}),
        ("none", {"tie_break": "first_seen"}, {"first_seen": True}),
    ],
)
def test_the_stage_matches_naive_training(train, pattern, settings, rules):
    documents = DOCUMENTS[:25] + DOCUMENTS[5:9]
    run = train(documents, vocab_size=400, pattern=pattern, special_tokens=[END], **settings)
    start = untrained([END], Pattern.named(pattern), None)
    assert bpe_of(run) == train_naively(start, documents, 400, **rules)


def test_textbook_bpe_gives_the_textbooks_pairs(run_stages, shared_data):
    run = run_stages(
        {
            "corpus": {"kind": "load", "path": str(shared_data / "textbook" / "input.txt")},
            "bpe": training(vocab_size=756, pattern="none", tie_break="first_seen"),
            "pairs": {"kind": "export", "input": "bpe", "format": "pairs"},
        }
    )
    expected = json.loads((shared_data / "textbook" / "pairs.json").read_bytes())
    assert list(artifact(run, "pairs/pairs.json").items()) == list(expected.items())
    assert run.metrics["bpe"]["tokens"] == 18_551


@pytest.mark.library
@pytest.mark.parametrize("pattern", ["o200k", "gpt2", "none", {"regex": r"\p{L}+"}])
def test_unseen_text_comes_back_from_its_ids(train, pattern):
    file = file_of(train(vocab_size=600, pattern=pattern, special_tokens=[END]))
    unseen = random_documents(100, seed=1, extra=[END])
    assert [open_encoder(file).decode(ids) for ids in library_ids(file, unseen)] == unseen


@pytest.mark.library
def test_checkpoints_are_the_smaller_tokenizers_and_the_curve_counts_their_tokens(train):
    run = train(vocab_size=600, checkpoint_every=150, special_tokens=[END])
    folder, curve = run.path / "bpe" / "checkpoints", artifact(run, "bpe/curve.json")
    assert sorted(path.name for path in folder.iterdir()) == ["300", "450"]
    assert (folder / "450" / "tokenizer_config.json").is_file()
    smaller = file_of(train(vocab_size=450, special_tokens=[END]))
    assert (folder / "450" / "tokenizer.json").read_bytes() == smaller.read_bytes()

    text_bytes = len("".join(DOCUMENTS).encode())
    tokens = dict(zip(curve["vocab_size"], curve["tokens"], strict=True))
    assert tokens[257] == text_bytes
    for size, file in ((450, smaller), (600, file_of(run))):
        assert tokens[size] == sum(map(len, library_ids(file, DOCUMENTS)))
    assert curve["bytes_per_token"] == [text_bytes / count for count in curve["tokens"]]
    assert run.metrics["bpe"]["bytes_per_token"] == curve["bytes_per_token"][-1]


def test_merges_that_rest_on_counts_of_single_digits_are_warned_of(train, capsys):
    documents = ["ab"] * 30 + ["cd"] * 10 + ["ef"] * 9 + ["gh"]
    train(documents, vocab_size=260)
    assert "too large for the text: from 258 of its 260 tokens on" in warnings_of(capsys)
    train(documents, vocab_size=258)
    assert "too large" not in warnings_of(capsys)


def test_running_out_of_pairs_stops_early_and_says_so(train, capsys):
    assert train(["abc abc"], vocab_size=1000).metrics["bpe"]["vocab_size"] == 259
    assert "stopped early, at 259 of 1,000 tokens" in warnings_of(capsys)
    assert train(["abc abc"], vocab_size=1000, min_pair_count=2).metrics["bpe"]["vocab_size"] == 258
    assert "loosen min_pair_count" in warnings_of(capsys)


@pytest.mark.parametrize("documents", [["a"], ["a", "b", "1"]])
def test_text_without_a_pair_gives_the_bytes(train, documents):
    metrics = train(documents, vocab_size=300).metrics["bpe"]
    assert (metrics["vocab_size"], metrics["last_pair_count"]) == (256, None)


def test_rare_words_can_be_left_out(train, capsys):
    documents = ["ab", "ab", "xyxyxyxy"]
    assert bpe_of(train(documents, vocab_size=300, min_word_count=2)).tokens[256:] == [b"ab"]
    assert "leaves out 67% of the text" in warnings_of(capsys)
    with pytest.raises(PipelineError, match="no word occurs 3 times"):
        train(documents, vocab_size=300, min_word_count=3)


@pytest.mark.library
def test_normalize_applies_to_training_and_to_encoding(train):
    composed, apart = "café", unicodedata.normalize("NFD", "café")
    run = train([composed, apart], vocab_size=300, normalize="NFC")
    assert bpe_of(run).tokens[-1] == composed.encode()
    assert library_ids(file_of(run), [composed, apart]) == [[259], [259]]


@pytest.mark.library
def test_plain_text_never_learns_a_special_tokens_id(train):
    run = train(["EOS", "EOS"], vocab_size=300, special_tokens=["EOS", "<x>"])
    assert bpe_of(run).tokens[258:] == [b"EO"]
    assert min(library_ids(file_of(run), ["EOS x"])[0]) >= 2


def test_a_long_run_is_learned_with_a_warning(train, capsys):
    assert train(["a" * 2**16], vocab_size=300).metrics["bpe"]["longest_token_bytes"] == 2**16
    assert "Set max_token_bytes" in warnings_of(capsys)


def test_another_size_or_explicit_word_counts_read_the_corpus_no_more(run_stages, monkeypatch):
    direct = run_stages({"corpus": HINDI, "bpe": training(vocab_size=500, pattern="indic")})
    monkeypatch.delattr(shard_words, "Counting")
    run = run_stages(
        {
            "corpus": HINDI,
            "words": {"kind": "count_words", "input": "corpus", "pattern": "indic"},
            "bpe": training(vocab_size=500, input="words"),
            "larger": training(vocab_size=600, pattern="indic"),
        }
    )
    assert file_of(run).read_bytes() == file_of(direct).read_bytes()
    assert bpe_of(run, "larger").merges[:244] == bpe_of(run).merges


def test_shards_and_workers_change_nothing(run_stages, monkeypatch, tmp_path):
    stages = {"corpus": ENGLISH, "bpe": training(vocab_size=900, superwords_from=700)}
    whole = run_stages(stages, workers=1)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(phases, "_BATCH_BYTES", 3000)
    sharded = run_stages(stages, workers=2, cache_dir=tmp_path / "other")
    for name in ("tokenizer.json", "curve.json", "metrics.json"):
        assert (whole.path / "bpe" / name).read_bytes() == (
            sharded.path / "bpe" / name
        ).read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vocab_size": 1_000_001}, "vocab_size: 1,000,001 is over the limit of 1,000,000"),
        ({"vocab_size": 256, "special_tokens": [END]}, "vocab_size: 256 is too small.* 257"),
        ({"superwords_from": 100}, "superwords_from: 100 is too small"),
        ({"superwords_from": 5000}, "superwords_from: 5,000 leaves no room.*Try 4000"),
        ({"superwords_from": 300, "pattern": "none"}, "superwords_from: .*cross words already"),
        ({"checkpoint_every": 4}, "checkpoint_every: .*Use at least 5"),
        ({"special_tokens": [END, END]}, "special_tokens: .*listed twice"),
        ({"special_tokens": ["\n"]}, "special_tokens: .*single byte"),
        ({"tie_break": "first_seen"}, "tie_break: .*Set pattern: none"),
        ({"input": "words", "tie_break": "first_seen"}, "tie_break: .*Set pattern: none"),
        ({"input": "words", "pattern": "gpt2"}, "pattern: .*counted with pattern o200k"),
        ({"input": "words", "normalize": "nfc"}, "normalize: .*counted without normalize"),
        ({"input": "words", "superwords_from": 300}, "input: .*Use input: corpus"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_data_is_read(
    run_stages, settings, message
):
    stages = {
        "corpus": {"kind": "load", "path": "missing.txt"},
        "words": {"kind": "count_words", "input": "corpus"},
        "bpe": training(**{"vocab_size": 5000, **settings}),
    }
    with pytest.raises(ConfigError, match=f"stages.bpe.{message}"):
        run_stages(stages)


UNDER_A_CAP = """
import re, resource
from pathlib import Path
import corpus_pipeline
from corpus_pipeline.errors import PipelineError

def train(**settings):
    stages = {
        "corpus": {"kind": "load", "path": "documents.jsonl"},
        "bpe": {"kind": "train_bpe", "input": "corpus", **settings},
    }
    return corpus_pipeline.run({"name": "capped", "stages": stages}).metrics["bpe"]["vocab_size"]

train(vocab_size=257, min_word_count=2)  # loads the libraries, whose needs are not under test
used = int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
try:
    train(vocab_size=258)
except PipelineError as error:
    print(error)
print(train(vocab_size=258, min_word_count=2))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_under_a_memory_cap_training_names_a_remedy_that_works(load_documents, tmp_path):
    load_documents(["abc", "abc", "x" * 40_000_000])
    command = [sys.executable, "-c", UNDER_A_CAP]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "has 40 MB of distinct words" in done.stdout
    assert "sample stage with bytes: 20MB" in done.stdout
    assert done.stdout.endswith("\n258\n")
