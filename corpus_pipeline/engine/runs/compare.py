"""Comparing two runs. `diff` and `rerun` print different parts of the same comparison."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
        files[name] = "different" if was and now else "missing" if was else "new"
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
    before, after = ([[s["name"], s["digest"]] for s in sources] for sources in (old, new))
    moved = ["input found in another place, with the same digests"] if old != new else []
    return list(changed_sources(before, after)) or moved
