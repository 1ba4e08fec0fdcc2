"""Loading each format, digests and shards included, against a loop that only parses it."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.corpora import tiled
from benchmarks.harness import OURS, Contender, script
from benchmarks.tables import cell, print_races, print_table

KEPT = ["id", "url", "meta.score"]


def rewritten(path, name, line_of):
    """A copy of a JSON Lines file, with `line_of(number, text)` for each document."""
    copy = path.with_suffix(f".{name}.jsonl")
    if not copy.exists():
        with path.open("rb") as lines, copy.with_suffix(".part").open("w", encoding="utf-8") as out:
            out.writelines(line_of(i, json.loads(x)["text"]) + "\n" for i, x in enumerate(lines))
        copy.with_suffix(".part").rename(copy)
    return copy


def escaped(path):
    """The same documents as `json.dumps` writes them by default, with all but ASCII escaped."""
    return rewritten(path, "escaped", lambda _, text: json.dumps({"text": text}))


def as_chat(_, text):
    turns = enumerate(filter(None, text.split("\n\n")))
    messages = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in turns]
    return json.dumps({"messages": messages or [{"content": ""}]}, ensure_ascii=False)


def with_fields(number, text):
    fields = {"id": number, "url": f"https://example.org/{number}", "meta": {"score": number / 7}}
    return json.dumps({"text": text, **fields}, ensure_ascii=False)


def tables(path):
    """Return the same documents as CSV and as Parquet, and their lines as short Parquet rows."""
    suffixes = {"CSV": ".csv", "Parquet": ".parquet", "Parquet, short rows": ".short.parquet"}
    files = {name: path.with_suffix(f".table{suffix}") for name, suffix in suffixes.items()}
    with path.open("rb") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    with files["CSV"].open("w", encoding="utf-8", newline="") as out:
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows([("id", "text"), *enumerate(texts)])
    pq.write_table(pa.table({"text": texts}), files["Parquet"])
    short = [line for text in texts for line in text.split("\n")]
    pq.write_table(pa.table({"text": short}), files["Parquet, short rows"])
    return files


def ours(name, path, **settings):
    return Contender(name, script("load", "ours", path, json.dumps(settings)))


def label(name, path):
    return f"{name} ({path.stat().st_size / 1e6:,.0f} MB)"


def run(bench):
    first = bench.corpora[0]
    large = tiled(first, bench.large_bytes).path
    files = {corpus.name: corpus.path for corpus in bench.corpora}
    files |= {f"{first.name}, tiled": large, f"{first.name}, escaped": escaped(first.path)}
    fields = dict.fromkeys(files, "text")
    for corpus in bench.corpora[:2]:
        files[f"{corpus.name}, chat"] = rewritten(corpus.path, "chat", as_chat)
        fields[f"{corpus.name}, chat"] = "messages.content"
    races = {
        label(name, path): bench.race(
            [
                ours(OURS, path, text_field=fields[name]),
                Contender("json.loads loop", script("load", "bare", path, fields[name])),
            ]
        )
        for name, path in files.items()
    }
    print_races("Loading JSON Lines", races)

    races = {
        label(f"{first.name}, {name}", path): bench.race(
            [ours(OURS, path), Contender("csv or pyarrow loop", script("load", "table", path))]
        )
        for name, path in tables(first.path).items()
    }
    print_races("Loading tables", races)

    path = rewritten(large, "fields", with_fields)
    results = bench.race(
        [
            ours("the defaults", path),
            ours("three keep_fields", path, keep_fields=KEPT),
            ours("cache_text: false", path, cache_text=False),
        ]
    )
    rows = [
        [result.name, cell(result), f"{result.seconds / results[0].seconds:.2f}"]
        for result in results
        if not (result.failure or results[0].failure)
    ]
    print_table(f"Settings of load, on {label(first.name, path)}", ["", "time", "relative"], rows)
