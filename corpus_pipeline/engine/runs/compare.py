"""Comparing two runs. `diff` and `rerun` print different parts of the same comparison."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any

from corpus_pipeline.engine.cache.digests import algorithm_of, matching
from corpus_pipeline.engine.executors import ThreadExecutor
from corpus_pipeline.engine.plan.explanations import Changes, changed_sources, differing
from corpus_pipeline.engine.runs.manifest import (
    Manifest,
    artifact_digests,
    read_manifest,
    read_metrics,
)

# In these, a new key is a new token or a changed document.
_EXACT_JSON = ("tokenizer.json", "vocab.json", "corpus.jsonl")


@dataclass(frozen=True)
class Comparison:
    changes: dict[str, Changes]  # under settings, metrics, checks, run and revisions
    inputs: list[str]
    # identical, different, missing from the second run, new, or one of `_by_later_release`
    files: dict[str, str]
    other_documents: list[str]  # a line for each corpus that may differ, which no file need show


def compare_runs(first: Path, second: Path, *, as_rerun: bool = False) -> Comparison:
    """With `as_rerun`, what a later release has only added or laid out anew is no change."""
    old, new = read_manifest(first), read_manifest(second)
    before, after = _facts(first, old), _facts(second, new)
    digests, new_digests = artifact_digests(old), artifact_digests(new)
    # One version number spans many commits, so a changed revision marks another release too.
    other_release = bool(
        old["versions"]["corpus-pipeline"] != new["versions"]["corpus-pipeline"]
        or differing(before["revisions"], after["revisions"], only_shared=True)
    )
    files = dict.fromkeys(digests | new_digests, "identical")
    for name, (was, now) in differing(digests, new_digests).items():
        if not (was and now):
            files[name] = "missing" if was else "new"
        elif not _same_content(was, now, first / name, second / name):
            allowed = as_rerun and other_release and _by_later_release(first, second, name, old)
            files[name] = allowed or "different"
    shared = {n: (old["stages"][n], s) for n, s in new["stages"].items() if n in old["stages"]}
    sources = {name: _source_lists(a["inputs"], b["inputs"]) for name, (a, b) in shared.items()}
    loaded = [sources[name] for name, (_, stage) in shared.items() if _is_loader(stage)]
    renamed = any([s[0] for s in a] != [s[0] for s in b] for a, b in loaded)
    comparable = not (other_release or renamed) and old["versions"] == new["versions"]
    inputs = []
    for name, (a, b) in shared.items():
        changes = list(changed_sources(*sources[name]))
        if not changes and [s["location"] for s in a["inputs"]] != [
            s["location"] for s in b["inputs"]
        ]:
            changes = ["input found in another place, with the same digests"]
        inputs += [f"{name}: {change}" for change in changes]
    return Comparison(
        {name: differing(before[name], after[name], as_rerun) for name in before},
        inputs,
        files,
        [
            f"{name}: the documents differ, or what they were made from"
            for name in shared
            if _other_documents(*shared[name], sources[name], comparable)
        ],
    )


def _is_loader(stage: dict[str, Any]) -> bool:
    return bool(stage.get("documents")) and not stage["reads"]


def _other_documents(
    old: dict[str, Any], new: dict[str, Any], sources: tuple[Any, Any], comparable: bool
) -> bool:
    """Whether a stage's corpus differs, or cannot be shown to be the same.

    A corpus's digest covers its files' names and how it is stored, so it is not always comparable.
    The stage is then judged by its settings and the files that it read, a plug-in's code included.
    """
    if not new.get("documents"):
        return False
    if comparable and old.get("documents"):
        return bool(old["documents"] != new["documents"])
    before, after = ([digest for _, digest in listed] for listed in sources)
    if not _is_loader(new):  # a later release may record more of the files that it reads
        after = [digest for digest in after if digest in before]
    return before != after or bool(differing(old["settings"], new["settings"], only_shared=True))


def _by_later_release(first: Path, second: Path, name: str, old: Manifest) -> str | None:
    """Return `redrawn` for a report, and `extended` for JSON that has only gained keys."""
    path = PurePosixPath(name)
    if old["stages"][path.parts[0]]["kind"] == "report" and path.stem == "report":
        return "redrawn"
    if path.suffix not in (".json", ".jsonl") or path.name in _EXACT_JSON:
        return None
    recorded = {name: artifact_digests(old)[name]}
    if not ((first / name).is_file() and matching(first, recorded, None)):
        return None
    with (first / name).open("rb") as before, (second / name).open("rb") as after:
        pairs = (
            zip_longest(before, after)
            if path.suffix == ".jsonl"
            else [(before.read(), after.read())]
        )
        same = all(a and b and _extends(json.loads(a), json.loads(b)) for a, b in pairs)
    return "extended" if same else None


def _extends(old: Any, new: Any) -> bool:
    """Whether the values are equal, but for keys that only `new` has, at any depth."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _extends(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_extends, old, new))
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _facts(folder: Path, manifest: Manifest) -> dict[str, dict[str, Any]]:
    def flat(by_stage: dict[str, Any]) -> dict[str, Any]:
        return {f"{name}.{k}": v for name, values in by_stage.items() for k, v in values.items()}

    stages = manifest["stages"]
    failed_last = sorted(manifest["checks"], key=lambda check: not check["passed"])
    return {
        "settings": flat(
            {name: {"kind": s["kind"]} | s["reads"] | s["settings"] for name, s in stages.items()}
        ),
        "metrics": flat(read_metrics(folder, manifest)),
        "checks": {c["metric"]: "passed" if c["passed"] else "failed" for c in failed_last},
        "run": {"status": manifest["status"], **manifest["versions"]},
        "revisions": {f"{s['kind']} revision": s["revision"] for s in stages.values()},
    }


def _source_lists(
    old: list[dict[str, str]], new: list[dict[str, str]]
) -> tuple[list[list[str]], list[list[str]]]:
    """Each run's input files, as names and digests that can be compared."""
    old = [_in_terms_of(*pair) for pair in zip(old, new, strict=False)] + old[len(new) :]
    return [[s["name"], s["digest"]] for s in old], [[s["name"], s["digest"]] for s in new]


def _in_terms_of(source: dict[str, str], other: dict[str, str]) -> dict[str, str]:
    """Give a source the other's digest, if both digests are of the same content."""
    places = Path(other["location"]), Path(source["location"])
    same = _same_content(source["digest"], other["digest"], *places)
    return source | {"digest": other["digest"]} if same else source


def _same_content(one: str, other: str, *copies: Path) -> bool:
    """Digests by different algorithms agree if some file has both. 0.1 used SHA-256 alone."""
    if algorithm_of(one) == algorithm_of(other):
        return one == other
    return any(
        all(matching(file.parent, {file.name: digest}, ThreadExecutor()) for digest in (one, other))
        for file in copies
        if file.is_file()
    )
