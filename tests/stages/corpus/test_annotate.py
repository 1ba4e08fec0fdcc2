"""Stages that add fields: `annotate`, `classify` and annotator plug-ins."""

import json
import math
import re
from pathlib import Path

import huggingface_hub.constants
import pytest

import corpus_pipeline
from corpus_pipeline import ConfigError, PipelineError
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.curation import statistics
from corpus_pipeline.curation.fasttext_file import model_labels
from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.corpus import classify
from tests.curation.tiny_model import FILE, model_bytes
from tests.stages.selecting import corpus_of, records_of, rows_of

TEXTS = ["the cat\nand the dog", "राम के\nघर और", "", " \n", "unknown words here"]
ANNOTATE = {"kind": "annotate", "input": "raw"}
CLASSIFY = {"kind": "classify", "input": "raw", "path": str(FILE)}


@pytest.fixture
def run(run_stages, load_documents):
    return lambda **stages: run_stages({"raw": load_documents(TEXTS)} | stages)


def forbid_text(monkeypatch):
    monkeypatch.setattr(Shard, "texts", lambda self: pytest.fail("text was read"))


def test_fields_follow_their_documents_through_selections_and_rewriting(run):
    done = run(
        some={"kind": "filter", "input": "raw", "drop_regex": "cat"},
        measured={"kind": "annotate", "input": "some", "stop_words": ["और", "HERE"]},
        wordy={"kind": "filter", "input": "measured", "where": {"stats.stop_words": 1}},
        loud={"kind": "clean", "input": "wordy", "replace": {"$": "!"}},
    )
    rows = rows_of(done, "loud", "stats.words", "stats.script")
    assert rows == [(TEXTS[1] + "!", 4, "Devanagari"), (TEXTS[4] + "!", 3, "Latin")]


def test_with_default_settings_no_text_is_stored_and_a_new_threshold_reads_none(run, monkeypatch):
    def with_min(words):
        where = {"stats.words": {"min": words}}
        return run(
            measured=ANNOTATE,
            seen={"kind": "profile", "input": "measured"},
            good={"kind": "filter", "input": "measured", "where": where},
            lost={"kind": "profile", "input": "good.dropped"},
        )

    first = with_min(4)
    assert first.metrics["lost"]["documents"] == 3
    assert not list((first.path.parent.parent / ".cache").rglob("*.utf8"))
    forbid_text(monkeypatch)
    assert with_min(5).metrics["good"]["documents"] == 1


def test_work_on_text_is_reused_when_only_other_fields_change(run, monkeypatch):
    first = corpus_of(run(measured=ANNOTATE), "measured")
    monkeypatch.setattr(statistics, "measure", None)
    second = corpus_of(run(first=CLASSIFY, measured=ANNOTATE | {"input": "first"}), "measured")
    assert first.digest != second.digest
    assert first.shards[0].text_digest == second.shards[0].text_digest


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ({"a": ANNOTATE, "b": ANNOTATE | {"input": "a"}}, "'stats.words' already comes from 'a'"),
        (
            {"raw": {"kind": "load", "path": "x", "keep_fields": "language"}, "a": CLASSIFY},
            "'language' already comes from 'raw'. Set field to another name",
        ),
        ({"a": ANNOTATE | {"stop_words": "the of"}}, "more than one word"),
        ({"a": ANNOTATE | {"stop_words": ["।"]}}, "no letter or digit"),
        ({"a": CLASSIFY | {"hub": "a/b"}}, "Keep one"),
        ({"a": CLASSIFY | {"path": None}}, "set path"),
        ({"a": CLASSIFY | {"file": "m.ftz"}}, "file belongs to hub"),
        ({"a": CLASSIFY | {"field": "text"}}, "the document itself"),
        ({"a": CLASSIFY | {"path": None, "hub": "./a/b/c"}}, "use path"),
    ],
)
def test_mistakes_show_in_the_config(run, stages, message):
    with pytest.raises(ConfigError, match=message):
        run(**stages)


def test_classify_gives_the_best_label_or_one_label_s_probability(run):
    done = run(best=CLASSIFY, one=CLASSIFY | {"input": "best", "label": "hi", "field": "hindi"})
    _, labels, scores, hindi = zip(
        *rows_of(done, "one", "language", "language_score", "hindi_score"), strict=True
    )
    # The mean of the words' vectors and the line end's goes through a softmax.
    english = 1 / (1 + math.exp(-10 / 4))
    assert labels[:4] == ("en", "hi", None, None)
    assert scores == pytest.approx((english, 1 / (1 + math.exp(-2)), None, None, 0.5), abs=1e-4)
    assert hindi == pytest.approx((1 - english, scores[1], None, None, 0.5), abs=1e-4)
    assert corpus_of(done, "one").field_names == ["language", "language_score", "hindi_score"]


def test_classify_reads_past_an_end_of_line_name_and_leaves_any_blank_null(
    run_stages, load_documents
):
    texts = [TEXTS[1], f"</s> {TEXTS[1]}", "\u00a0\u3000"]
    done = run_stages({"raw": load_documents(texts), "best": CLASSIFY})
    plain, marked, blank = (row[1:] for row in rows_of(done, "best", "language", "language_score"))
    assert plain[0] == "hi" and marked == plain and blank == (None, None)


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"", {}, "not a fastText model"),
        (b"version https://git-lfs", {}, "not a fastText model"),
        (model_bytes()[:-1], {}, "cut off"),
        (model_bytes(supervised=False), {}, "word vectors"),
        (model_bytes(), {"label": "hin"}, "no label 'hin'. Did you mean 'hi'"),
        (model_bytes(), {"path": "absent.bin"}, "no such file"),
    ],
    ids=range(6),
)
def test_a_bad_model_is_refused_before_any_text_is_read(run, content, settings, message):
    Path("m.bin").write_bytes(content)
    with pytest.raises(PipelineError, match=message):
        run(labelled=CLASSIFY | {"path": "m.bin"} | settings)
    assert not list(Path().rglob("*.npy"))


@pytest.mark.parametrize("quantized", [False, True])
def test_a_model_that_is_cut_off_anywhere_is_noticed(tmp_path, quantized):
    import fasttext

    whole, file = model_bytes(quantized=quantized), tmp_path / "m.bin"
    file.write_bytes(whole)
    assert model_labels(file) == ["__label__en", "__label__hi"]
    assert fasttext.load_model(str(file)).f.predict("के\n", 1, 0, "strict")[0][1] == "__label__hi"
    for size in range(4, len(whole), 7):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut off"):
            model_labels(file)


def test_a_new_model_or_setting_gives_new_fields(run):
    def fields(stage):
        return records_of(run(it=stage), "it")[0][1]

    Path("m.bin").write_bytes(model_bytes())
    assert fields(own := CLASSIFY | {"path": "m.bin"})["language"] == "en"
    Path("m.bin").write_bytes(model_bytes(labels=["xx", "yy"]))
    assert fields(own)["language"] == fields(own | {"field": "guess"})["guess"] == "xx"
    assert fields(own | {"label": "__label__yy"})["language_score"] < 0.5
    counts = [fields(ANNOTATE | {"stop_words": w})["stats.stop_words"] for w in ("cat", "cow")]
    assert counts == [1, 0]


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setattr(classify, "find_spec", lambda name: None)
    with pytest.raises(PipelineError, match=re.escape("corpus-pipeline[fasttext]")):
        run(labelled=CLASSIFY)


def test_a_model_from_the_hub_is_pinned_to_its_commit(run, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    commit, repository = "c" * 40, tmp_path / "models--a--b"
    files = {"refs/main": commit.encode(), f".no_exist/{commit}/model.bin": b""}
    for name, data in (files | {f"snapshots/{commit}/v2/m.ftz": model_bytes()}).items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_bytes(data)
    stage = {"kind": "classify", "input": "raw", "hub": "a/b"}
    done = run(labelled=stage | {"file": "v2/m.ftz"})
    assert done.manifest["stages"]["labelled"]["pins"] == {"revision": commit}
    assert rows_of(done, "labelled", "language")[1][1] == "hi"
    with pytest.raises(PipelineError, match=r"has no model\.bin\. Set file"):
        run(labelled=stage)


def run_annotator(tmp_path, returned, files=("a\nbb\n",), **later):
    (tmp_path / "own.py").write_text(
        "from typing import Literal\nfrom corpus_pipeline import DocumentAnnotator\n"
        'class Own(DocumentAnnotator):\n    kind: Literal["own"]\n'
        f"    def annotate(self, document):\n        n = len(document.text)\n"
        f"        return {returned}"
    )
    stages = {}
    for number, text in enumerate(files):
        (path := tmp_path / f"{number}.txt").write_text(text)
        stages[f"in{number}"] = {"kind": "load", "path": str(path), "document_per": "line"}
    stages["raw"] = {"kind": "mix", "inputs": list(stages)}
    stages |= {"measured": ANNOTATE, "own": {"kind": "own", "input": "measured"}} | later
    stages["out"] = {"kind": "export", "input": "own", "format": "jsonl"}
    done = corpus_pipeline.run({"stages": stages}, plugins=tmp_path / "own.py", workers=1)
    return list(map(json.loads, (done.path / "out/corpus.jsonl").read_text().splitlines()))


def test_an_annotator_adds_plain_values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    returned = (
        "{} if n == 4 else {'size': [1, 2.5, float('nan')][n - 1], 'one': n == 1, "
        "'half': __import__('numpy').float32(n / 2), 'of': document.fields['stats.script']}"
    )
    rows = run_annotator(tmp_path, returned, ["a\nbb\nccc\n", "dddd\n"])
    assert [[row[name] for name in ("size", "one", "half", "of")] for row in rows] == [
        [1.0, True, 0.5, "Latin"],
        [2.5, False, 1.0, "Latin"],
        [None, False, 1.5, "Latin"],
        [None] * 4,
    ]


@pytest.mark.parametrize(
    ("returned", "options", "message"),
    [
        (
            "{'x': [0, 'a'][n - 1]}",
            {},
            r"0.txt:2: the field 'x' is text here, but a number at 0.txt:1",
        ),
        (
            "{'x': [0, True][n - 1]}",
            {"files": ["a", "bb"]},
            "1.txt:1: .* true or false here, but a n",
        ),
        ("{'stats.words': 1}", {}, "0.txt:1: .*'stats.words' is taken"),
        ("0.5", {}, "must return a dict, not float"),
        ("{'x': [1]}", {}, "'x' is a list"),
        ("{'x': 2**64}", {}, "more than 64 bits"),
        ("{1: 1}", {}, "name must be some text"),
        ("{}", {}, "added no field"),
        (
            "{'language': 1}",
            {"it": CLASSIFY | {"input": "own"}},
            "already has the field 'language'",
        ),
    ],
)
def test_an_annotator_s_mistakes_are_named(tmp_path, monkeypatch, returned, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PipelineError, match=message):
        run_annotator(tmp_path, returned, **options)
