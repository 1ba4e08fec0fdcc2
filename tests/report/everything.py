"""A small run whose report has every section, with hostile text and a very long name."""

import corpus_pipeline
from tests.metrics.tiny_tokenizers import byte_bpe, word_piece
from tests.support import ROOT

MARKUP = "<img src=x></span>*B*|[a](b)&lt;"
HINDI = "हिन्दी विकिपीडिया की क्षत्रिय स्त्रियाँ"
URDU = "BBC کے مطابق یہ خبر درست ہے"
LONG = "a_tokenizer_with_a_very_long_name_that_has_no_place_to_break"


def run_in(folder, **options):
    for name, line in {"hindi": HINDI, "markup": MARKUP, "urdu": URDU}.items():
        (files := folder / f"private-{name}").mkdir(parents=True)
        lines = "".join(f"{line}{' ।' * n}\n" for n in range(20))
        (files / "private-lines.txt").write_text(lines, encoding="utf-8")
        (files / ".private-notes").write_text("hidden")
    english = min((ROOT / "corpus_pipeline/builtin/text/english").iterdir())
    (folder / "words.txt").write_text(english.read_text("utf-8") + "<img>\n" * 400, "utf-8")
    stages = {
        "text": {
            "kind": "load",
            "for_each": {"name": ["hindi", "markup", "urdu"]},
            "path": str(folder / "private-${name}"),
            "document_per": "line",
        },
        "parts": {"kind": "split", "input": "text-hindi", "holdout": 0.4},
        "mixed": {"kind": "mix", "weights": {"parts.train": 3, "text-markup": 1}},
        "own": {"kind": "train_bpe", "input": "parts.train", "vocab_size": 270},
        "fair": {
            "kind": "train_bpe",
            "input": "mixed",
            "vocab_size": 270,
            "balance_on": ["text-hindi", "text-markup"],
        },
        LONG: byte_bpe(folder / "bytes", special=[MARKUP]),
        "bert": word_piece(folder / "bert", "।", *f"{HINDI} {MARKUP} {URDU}".lower().split()),
        "scores": {
            "kind": "evaluate",
            "tokenizers": [LONG, "own", "bert"],
            "inputs": ["text"],
            "parallel": True,
            "baseline": "own",
        },
        "tokens": {"kind": "tokenize", "input": "mixed", "tokenizer": "own"},
        "held": {"kind": "count", "input": "parts.holdout", "tokenizer": "own"},
        "stored": {"kind": "count", "input": "tokens"},
        "drift": {"kind": "compare", "inputs": ["held", "stored"]},
        "few": {"kind": "truncate", "input": "text-urdu", "max_documents": 3},
        "small": {"kind": "evaluate", "tokenizers": ["own"], "inputs": ["few"]},
        "unique": {"kind": "near_dedup", "input": "mixed"},
        "trimmed": {"kind": "remove_repeated_lines", "input": "twice", "min_documents": 2},
        "twice": {"kind": "mix", "inputs": ["mixed", "text-markup", "text-urdu"]},
        "unseen": {"kind": "decontaminate", "input": "mixed", "against": "text-markup"},
        "measured": {"kind": "annotate", "input": "twice"},
        "overview": {"kind": "profile", "input": "measured", "by": "stats.script"},
        "wordy": {
            "kind": "filter",
            "input": "measured",
            "where": {"stats.words": {"min": 6, "max": 7}},
        },
        "longer": {
            "kind": "train_bpe",
            "input": "text-markup",
            "base": "own",
            "vocab_size": 300,
            "pattern": "none",
        },
        "words": {"kind": "load", "path": str(folder / "words.txt"), "document_per": "line"},
        "large": {"kind": "train_bpe", "input": "words", "vocab_size": 500, "pattern": "none"},
        "prose": {"kind": "load", "path": "builtin:english", "document_per": "paragraph"},
        "guess": {"kind": "infer_mixture", "tokenizer": "large", "inputs": ["prose", "text-hindi"]},
        "report": {"kind": "report", "model_parameters": "1M", "model_width": 64},
        "discreet": {"kind": "report", "quote_text": False},
    }
    checks = [{"metric": "own.vocab_size", "min": 1}, {"metric": "own.learned_tokens", "max": 5}]
    config = {"name": "everything", "stages": stages, "checks": checks}
    return corpus_pipeline.run(config, out=folder / "run", cache_dir=folder / "cache", **options)


def read(run, name, stage="report"):
    return (run.path / stage / name).read_text(encoding="utf-8")
