"""Chained random choices are independent, and a single one is as documented."""

from hashlib import sha256

import pytest

from tests.stages.selecting import documents_of

NOTES = [f"note {number:04}" for number in range(2000)]


def split(source, holdout, **settings):
    return {"kind": "split", "input": source, "holdout": holdout, **settings}


def held_by_the_documented_hash(seed, texts, share):
    heads = (sha256(f"{seed}:{text}".encode()).digest()[:8] for text in texts)
    return [
        t for t, h in zip(texts, heads, strict=True) if int.from_bytes(h, "little") < share * 2**64
    ]


@pytest.mark.parametrize("side", ["train", "holdout"])
@pytest.mark.parametrize("between", [None, {"kind": "clean", "dedup": True}])
def test_each_split_of_a_split_holds_out_its_share(run_stages, load_documents, side, between):
    stages = {"notes": load_documents(NOTES), "one": split("notes", 0.5)}
    source = f"one.{side}"
    if between:
        stages["between"], source = between | {"input": source}, "between"
    run = run_stages(stages | {"two": split(source, 0.5), "three": split(f"two.{side}", 0.5)})
    for name in ("one", "two", "three"):
        metrics = run.metrics[name]
        assert 0.42 < metrics["holdout.documents"] / metrics["input_documents"] < 0.58


def test_a_split_that_follows_none_with_its_seed_has_no_salt(run_stages, load_documents):
    stages = {
        "notes": load_documents(NOTES),
        "one": split("notes", 0.2),
        "beside": split("notes", 0.3),
        "after": split("one.train", 0.2, seed=1),
    }
    run = run_stages(stages)
    assert documents_of(run, "beside.holdout") == held_by_the_documented_hash(0, NOTES, 0.3)
    rest = documents_of(run, "one.train")
    assert documents_of(run, "after.holdout") == held_by_the_documented_hash(1, rest, 0.2)


def test_a_source_that_enters_a_mix_again_is_drawn_anew(run_stages, load_documents):
    tenth = len(NOTES[0]) * 200
    stages = {
        "notes": load_documents(NOTES),
        "inner": {"kind": "mix", "weights": {"notes": 1}, "bytes": tenth},
        "middle": {"kind": "mix", "weights": {"inner": 1, "notes": 1}, "bytes": 2 * tenth},
        "outer": {"kind": "mix", "weights": {"middle": 2, "notes": 1}, "bytes": 3 * tenth},
    }
    drawn = documents_of(run_stages(stages), "outer")
    assert len(drawn) == 600
    assert 520 < len(set(drawn)) < 565  # 2,000 × (1 - 0.9³) is 542


def test_a_new_source_leaves_the_draws_by_text_of_the_others_alone(run_stages, load_documents):
    def drawn_of_first(names):
        stages = {
            name: load_documents([name + n for n in NOTES], f"{name}.jsonl") for name in names
        }
        stages |= {f"{name}2": split(name, 0.1) for name in names}
        weights = {f"{name}2.train": 1 for name in names}
        mix = {"kind": "mix", "weights": weights, "bytes": 900 * len(names), "draw_by": "text"}
        return [t for t in documents_of(run_stages(stages | {"m": mix}), "m") if t[0] == "a"]

    assert drawn_of_first("ab") == drawn_of_first("abc") != []


@pytest.mark.parametrize("seed", [0, 1])
def test_mixing_two_draws_that_made_the_same_choice_warns(run_stages, load_documents, seed):
    draw = {"kind": "sample", "input": "notes", "bytes": 900}
    stages = {"notes": load_documents(NOTES), "one": draw, "two": draw | {"seed": seed}}
    run = run_stages(stages | {"both": {"kind": "mix", "inputs": ["one", "two"]}})
    is_repeated = len(set(documents_of(run, "both"))) == 100
    assert is_repeated == (seed == 0) == bool(run.manifest["stages"]["both"]["warnings"])
