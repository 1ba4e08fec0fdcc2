"""Comparing two runs. `diff` and `rerun` print different parts of the same comparison."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import algorithm_of, matching
from corpus_pipeline.engine.executors.local import ThreadExecutor
from corpus_pipeline.engine.plan.explanations import Changes, changed_sources, differing
from corpus_pipeline.engine.runs.manifest import (
    Manifest,
    artifact_digests,
    read_manifest,
    read_metrics,
)
from corpus_pipeline.names import stage_of


@dataclass(frozen=True)
class Comparison:
    changes: dict[str, Changes]  # under settings, metrics, checks, run and revisions
    inputs: list[str]
    files: dict[str, str]  # identical, extended, different, missing from the second run, or new


def compare_runs(first: Path, second: Path, *, only_shared: bool = False) -> Comparison:
    """With `only_shared`, a setting, metric or library that only a later release has is no change.

    A metrics.json that has only gained keys is then `extended`.
    """
    old, new = read_manifest(first), read_manifest(second)
    before, after = _facts(first, old), _facts(second, new)
    digests, new_digests = artifact_digests(old), artifact_digests(new)
    files = dict.fromkeys(digests | new_digests, "identical")
    for name, (was, now) in differing(digests, new_digests).items():
        if not (was and now):
            files[name] = "missing" if was else "new"
        elif not _same_content(was, now, first / name, second / name):
            files[name] = "different"
    if only_shared:
        kept = {key: after["metrics"].get(key, "gone") for key in before["metrics"]}
        changed = set(map(stage_of, differing(before["metrics"], kept)))
        for name in old["stages"].keys() - changed:
            if files[f"{name}/metrics.json"] == "different":
                files[f"{name}/metrics.json"] = "extended"
    return Comparison(
        {name: differing(before[name], after[name], only_shared) for name in before},
        [
            f"{name}: {change}"
            for name, stage in new["stages"].items()
            if name in old["stages"]
            for change in _changed_inputs(old["stages"][name]["inputs"], stage["inputs"])
        ],
        files,
    )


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


def _changed_inputs(old: list[dict[str, str]], new: list[dict[str, str]]) -> list[str]:
    old = [_in_terms_of(*pair) for pair in zip(old, new, strict=False)] + old[len(new) :]
    before, after = ([[s["name"], s["digest"]] for s in sources] for sources in (old, new))
    moved = ["input found in another place, with the same digests"] if old != new else []
    return list(changed_sources(before, after)) or moved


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
