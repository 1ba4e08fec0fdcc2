"""Training that continues from a tokenizer: superwords and extension."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.pretokenize.patterns import SUPERWORD_REGEXES, Pattern
from corpus_pipeline.tokenizer.config import TokenizerConfig
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
from corpus_pipeline.tokenizer.spec import added_token
from corpus_pipeline.tokenizer.training.plan import untrained
from tests.stages.trained import (
    ENGLISH,
    HINDI,
    artifact,
    bpe_of,
    encode_naively,
    file_of,
    train_naively,
    training,
    warnings_of,
)
from tests.tokenizer.samples import (
    END,
    edited,
    handmade,
    library_ids,
    parallel_lines,
    small_bpe,
    written,
)

PHRASES = Pattern.of_regex(SUPERWORD_REGEXES[3])


def sentences(seed, count=30):
    chance = random.Random(seed)
    words = ["की", "किया", "है", "में", "the", "of", "a", "aaa", "It's", "12", "abc"]
    gaps = [" "] * 12 + [", ", "।\n", "\n\n", "  ", "", "\t"]
    return [
        "".join(chance.choice(words) + chance.choice(gaps) for _ in range(chance.randint(1, 20)))
        for _ in range(count)
    ]


@pytest.fixture
def extend(run_stages, load_documents, tmp_path):
    def run(base, documents, more=None, **settings):
        file = base if isinstance(base, Path) else written(base, tmp_path / "base")
        stages = {
            "base": {"kind": "load_tokenizer", "path": str(file)},
            "corpus": load_documents(documents),
            "bpe": training(base="base", **settings),
        }
        return run_stages(stages | (more or {}))

    return run


@pytest.mark.parametrize(("seed", "start"), [(0, 257), (1, 270), (2, 290), (3, 480)])
def test_superwords_match_naive_training(run_stages, load_documents, seed, start):
    documents = sentences(seed)
    settings = training(vocab_size=500, superwords_from=start, special_tokens=[END])
    run = run_stages({"corpus": load_documents(documents), "bpe": settings})
    ordinary = train_naively(untrained([END], Pattern.named("o200k"), None), documents, start)
    wider = replace(ordinary, pattern=PHRASES)
    assert bpe_of(run) == train_naively(wider, documents, 500, max_token_words=4)
    assert run.metrics["bpe"]["superwords"] > 50


@pytest.mark.library
def test_superwords_have_at_most_four_words_on_one_line(run_stages, load_documents):
    documents = ["राम ने कहा कि वह कल आएगा।\nसीता ने सुना।\n"] * 3
    settings = training(vocab_size=900, superwords_from=600, checkpoint_every=300)
    run = run_stages({"corpus": load_documents(documents), "bpe": settings})
    bpe = bpe_of(run)
    assert max(len(token.split()) for token in bpe.tokens) == 4
    assert not any(b"\n" in token.rstrip() for token in bpe.tokens)
    ids = library_ids(file_of(run), documents)
    assert sum(map(len, ids)) == run.metrics["bpe"]["tokens"]
    tokens = [bpe.tokens[i].decode() for i in ids[0]]
    assert tokens[-1] == "सीता ने सुना।\n"
    assert all(token[0] in " रस।" for token in tokens)


@pytest.mark.library
@pytest.mark.parametrize(
    ("pattern", "number", "warning"),
    [
        ("o200k", [" ", "201", "8"], None),
        ("qwen2", [" ", *"2018"], None),
        ("tekken", [" ", *"2018"], None),
        ("gpt2", [" 2018"], None),
        ({"regex": r"\p{N}| ?\p{L}+"}, [" ", *"2018"], "Its rule for digits stays"),
        ({"regex": r"\p{N}{1,2}| ?\p{L}+"}, [" ", "201", "8"], "Numbers go in threes"),
    ],
)
def test_superwords_keep_the_rule_for_digits(
    run_stages, load_documents, capsys, pattern, number, warning
):
    settings = training(vocab_size=400, superwords_from=256, pattern=pattern)
    run = run_stages({"corpus": load_documents(["in the year 2018"]), "bpe": settings})
    (ids,) = library_ids(file_of(run), ["in the year 2018"])
    assert [bpe_of(run).tokens[i].decode() for i in ids] == ["in the year", *number]
    warnings = warnings_of(capsys)
    assert warning in warnings if warning else "superwords_from" not in warnings


def test_a_checkpoint_before_superwords_is_an_ordinary_tokenizer(run_stages):
    run = run_stages(
        {
            "corpus": ENGLISH,
            "bpe": training(vocab_size=1000, superwords_from=600, checkpoint_every=300),
            "plain": training(vocab_size=600),
            "smaller": training(vocab_size=900, superwords_from=600),
        }
    )
    assert bpe_of(run, "bpe/checkpoints/600") == bpe_of(run, "plain")
    assert bpe_of(run, "bpe/checkpoints/900") == bpe_of(run, "smaller")


BASES = {
    "gpt2": small_bpe("gpt2"),
    "regex": small_bpe(r"\S+|\s+"),
    # The last token is one that no merge makes, so only a word that is taken whole has it.
    "ignore_merges": handmade("a b", pattern="o200k", extra=[b" abc"], ignore_merges=True),
    "unreachable": handmade("a b", pattern="o200k", extra=[b"abc", b"aa"]),
    "two ways": handmade("b c", "a b", "ab c", "a bc", pattern="cl100k"),
}


@pytest.mark.library
@pytest.mark.parametrize("pattern", [None, "none"])
@pytest.mark.parametrize("name", BASES)
def test_extension_matches_naive_training_and_every_new_token_is_reachable(extend, name, pattern):
    base, documents = BASES[name], sentences(4)
    run = extend(base, documents, vocab_size=400, **({"pattern": pattern} if pattern else {}))
    start = replace(base, pattern=Pattern.named(pattern)) if pattern else base
    bpe = bpe_of(run)
    assert bpe == train_naively(start, documents, 400)
    assert len(set(bpe.tokens)) == len(bpe.tokens) > len(base.tokens)
    assert sum(map(len, library_ids(file_of(run), documents))) == run.metrics["bpe"]["tokens"]
    new = dict(list(enumerate(bpe.tokens))[len(base.tokens) :])
    by_merges = replace(bpe, ignore_merges=False)
    assert all(encode_naively(by_merges, token) == [i] for i, token in new.items())
    assert artifact(run, "bpe/new_tokens.json") == {
        str(i): encode_naively(base, token) for i, token in new.items()
    }


def test_extending_our_own_tokenizer_equals_training_further(run_stages):
    run = run_stages(
        {
            "corpus": HINDI,
            "small": training(vocab_size=500, special_tokens=[END]),
            "bpe": training(vocab_size=1000, base="small", superwords_from=800),
            "further": training(vocab_size=1200, base="bpe"),
            "at_once": training(vocab_size=1200, special_tokens=[END], superwords_from=800),
        }
    )
    assert file_of(run, "further").read_bytes() == file_of(run, "at_once").read_bytes()


def test_new_special_tokens_follow_the_base_and_old_ones_stay(extend):
    base = small_bpe()
    size = len(base.tokens)
    run = extend(base, sentences(5), vocab_size=size + 5, special_tokens=["<pad>", END])
    assert bpe_of(run).special_tokens == {END: 0, "<pad>": size}
    assert run.metrics["bpe"]["learned_tokens"] == 4
    assert artifact(run, "bpe/new_tokens.json")[str(size)] == encode_naively(base, b"<pad>")


def test_roles_template_and_flags_carry_over_into_checkpoints_too(extend):
    added = [added_token("<|im_end|>", 0) | {"rstrip": True}, added_token(END, 1)]
    roles = {"eos_token": "<|im_end|>", "pad_token": END}
    config = TokenizerConfig(roles, {"default": "{{ messages }}"}, {"model_max_length": 2048})
    base = replace(small_bpe(special=("<|im_end|>", END)), added_tokens=added, config=config)
    run = extend(base, sentences(7), vocab_size=360, checkpoint_every=340, scripts="Devanagari")
    for folder in ("bpe", "bpe/checkpoints/340"):
        assert artifact(run, f"{folder}/tokenizer.json")["added_tokens"] == added
        written_config = artifact(run, f"{folder}/tokenizer_config.json")
        assert written_config.items() > (roles | {"model_max_length": 2048}).items()
        assert (run.path / folder / "chat_template.jinja").read_text() == "{{ messages }}"


def test_no_token_is_learned_that_an_added_token_would_hide(extend):
    added = [added_token("xy", 257, special=False)]
    base = handmade("a b", pattern="gpt2", extra=[b"xy"], added_tokens=added)
    run = extend(base, ["wxyz", "wxyz", "abc"], vocab_size=300)
    assert bpe_of(run).tokens[257:] == [b"xy", b"abc"]


def test_a_base_that_cannot_be_extended_as_asked_is_explained(extend, tmp_path):
    base = small_bpe("gpt2")
    with pytest.raises(ConfigError, match=r"317 tokens to start from\. To add 300, use 617"):
        extend(base, ["text"], vocab_size=300)
    with pytest.raises(ConfigError, match="Set pattern: none"):
        extend(base, ["text"], vocab_size=400, tie_break="first_seen")
    words = {"words": {"kind": "count_words", "input": "corpus"}}
    with pytest.raises(ConfigError, match=r"base has pattern gpt2.*counted with o200k"):
        extend(base, ["text"], words, input="words", vocab_size=400)
    chosen = extend(base, ["text"], words, input="words", vocab_size=400, pattern="o200k")
    assert bpe_of(chosen).pattern.name == "o200k"
    lowering = edited(written(base, tmp_path / "other"), normalizer={"type": "Lowercase"})
    with pytest.raises(PipelineError, match="cannot be extended, since it rewrites text"):
        extend(lowering, ["text"], vocab_size=400)


@pytest.mark.library
@pytest.mark.parametrize("individual", [True, False])
def test_a_base_keeps_a_pre_tokenizer_of_several_steps(extend, tmp_path, capsys, individual):
    base, documents = small_bpe("gpt2"), sentences(6)
    steps = [{"type": "Digits", "individual_digits": individual}, base.to_spec()["pre_tokenizer"]]
    pre_tokenizer = {"type": "Sequence", "pretokenizers": steps}
    file = edited(written(base, tmp_path / "digits"), pre_tokenizer=pre_tokenizer)
    run = extend(file, documents, vocab_size=350)
    assert artifact(run, "bpe/tokenizer.json")["pre_tokenizer"] == pre_tokenizer
    assert sum(map(len, library_ids(file_of(run), documents))) == run.metrics["bpe"]["tokens"]
    assert "is replaced" not in warnings_of(capsys)

    run = extend(file, documents, vocab_size=350, pattern="qwen2")
    assert bpe_of(run) == train_naively(
        replace(base, pattern=Pattern.named("qwen2")), documents, 350
    )
    assert "the base's pre-tokenizer is replaced" in warnings_of(capsys)


@pytest.mark.library
@pytest.mark.parametrize(("settings", "bound"), [({}, 1.36), ({"superwords_from": 25_600}, 1.24)])
def test_real_hindi_needs_few_tokens_per_word(run_stages, shared_data, settings, bound):
    corpus = {"kind": "load", "path": str(shared_data / "corpora" / "hin.jsonl.zst")}
    file = file_of(run_stages({"corpus": corpus, "bpe": training(vocab_size=32_000, **settings)}))
    lines, encoder = parallel_lines(shared_data, 50), open_encoder(file)
    assert [encoder.decode(ids) for ids in library_ids(file, lines)] == lines
    hindi = (shared_data / "parallel" / "hin.txt").read_text("utf-8").split("\n")
    assert sum(map(len, library_ids(file, hindi))) / len(" ".join(hindi).split()) <= bound


@pytest.mark.hub
@pytest.mark.library
def test_gpt2_keeps_every_id(run_stages):
    base = {"kind": "load_tokenizer", "hub": "openai-community/gpt2"}
    run = run_stages(
        {"base": base, "corpus": HINDI, "bpe": training(base="base", vocab_size=51_000)}
    )
    old, new = (artifact(run, f"{stage}/tokenizer.json") for stage in ("base", "bpe"))
    assert len(old["model"]["vocab"]) == 50_257
    assert old["model"]["vocab"].items() < new["model"]["vocab"].items()
    assert new["added_tokens"] == old["added_tokens"]
    english = ["The other theatre isn't there.", END]
    ids = [library_ids(file_of(run, stage), english, match=True) for stage in ("base", "bpe")]
    assert ids[0] == ids[1]
