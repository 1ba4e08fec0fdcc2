"""Comparing a run directory with its manifest, and one run's manifest with another's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpus_pipeline.engine.cache.digests import digest_named, files_under
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors.local import Executor
from corpus_pipeline.engine.plan.explanations import changed_sources, changed_values
from corpus_pipeline.engine.runs.manifest import Manifest
from corpus_pipeline.progress import listening


def artifact_digests(manifest: Manifest) -> dict[str, str]:
    """By path within the run directory."""
    return {
        f"{name}/{file}": digest
        for name, stage in manifest["stages"].items()
        for file, digest in stage["artifacts"].items()
    }


def check_files(folder: Path, manifest: Manifest, executor: Executor) -> dict[str, str]:
    """A recorded file is `ok`, `changed` or `missing`; another in a stage's folder is `extra`."""
    recorded = {"config.yml": manifest["config_digest"]} | artifact_digests(manifest)
    on_disk = {f"{s}/{file}" for s in manifest["stages"] for file in files_under(folder / s)}
    present = [n for n in recorded if n in on_disk | {"config.yml"} and (folder / n).is_file()]
    total = sum((folder / name).stat().st_size for name in present)
    with progress_bar("verify", total) as bar, listening(bar):
        found = digest_named(folder, present, executor)
    states = {
        name: "missing" if name not in found else "ok" if found[name] == digest else "changed"
        for name, digest in recorded.items()
    }
    return states | dict.fromkeys(sorted(on_disk - recorded.keys()), "extra")


def compare_artifacts(old: Manifest, new: Manifest) -> dict[str, str]:
    """Each artifact is `identical`, `different`, `missing` from the new run, or `new` in it."""
    before, after = artifact_digests(old), artifact_digests(new)
    return {
        name: ("new" if name not in before else "missing" if name not in after else "different")
        if before.get(name) != after.get(name)
        else "identical"
        for name in before | after
    }


def changed_versions(old: Manifest, new: Manifest) -> list[str]:
    """Of libraries and of stages, whose revision rises when a release changes their output."""
    before, after = (
        m["versions"] | {f"{s['kind']} revision": s["revision"] for s in m["stages"].values()}
        for m in (old, new)
    )
    shared = [name for name in before if name in after]
    return list(changed_values({k: before[k] for k in shared}, {k: after[k] for k in shared}))


def changed_inputs(old: Manifest, new: Manifest) -> Iterator[str]:
    def sources(stage: dict[str, Any]) -> list[list[str]]:
        return [[source["name"], source["digest"]] for source in stage["inputs"]]

    for name, stage in new["stages"].items():
        if before := old["stages"].get(name):
            changes = list(changed_sources(sources(before), sources(stage)))
            if not changes and before["inputs"] != stage["inputs"]:
                changes = ["input found in another place, with the same digests"]
            yield from (f"{name}: {change}" for change in changes)


def changed_settings(old: Manifest, new: Manifest) -> Iterator[str]:
    for name, stage in new["stages"].items():
        if before := old["stages"].get(name):
            # A setting that a later release added was in effect at its default before.
            after = {k: v for k, v in stage["settings"].items() if k in before["settings"]}
            changes = changed_values(before["settings"] | before["reads"], after | stage["reads"])
            yield from (f"{name}: {change}" for change in changes)
