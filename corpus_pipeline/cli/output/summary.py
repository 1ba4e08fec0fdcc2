"""A run in a few lines: each stage's headline figures, the checks, and where the files are."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from corpus_pipeline.cli.output.printing import print_json, show_reuse, shown_path, table, visible
from corpus_pipeline.engine.runs.manifest import Manifest, read_manifest, read_metrics
from corpus_pipeline.stages.registry import KINDS, stage_class
from corpus_pipeline.units import abridged, listed, show_bytes, show_number

_FIGURES_SHOWN = 4
_PASSED_CHECKS_SHOWN = 8
_FILES_SHOWN = 4


def run_as_json(folder: Path) -> dict[str, Any]:
    manifest = read_manifest(folder)
    metrics = read_metrics(folder, manifest)
    return {
        "name": manifest["name"],
        "path": str(folder),
        "status": manifest["status"],
        "passed": manifest["status"] == "complete",
        "error": manifest["error"],
        "checks": manifest["checks"],
        "stages": {
            name: {key: stage[key] for key in ("kind", "cached", "seconds", "warnings")}
            | {"reused_share": stage.get("reused_share", int(stage["cached"]))}
            | {"metrics": metrics[name]}
            for name, stage in manifest["stages"].items()
        },
    }


def print_run(folder: Path, as_json: bool = False) -> None:
    if as_json:
        print_json(run_as_json(folder))
        return
    manifest = read_manifest(folder)
    metrics = read_metrics(folder, manifest)
    rows = [
        [
            name,
            stage["kind"],
            _work(stage),
            _headline(stage["kind"], metrics[name]),
        ]
        for name, stage in manifest["stages"].items()
    ]
    blocks = [table(rows, right=[2]), "\n".join(check_lines(manifest)), _ending(manifest)]
    print(*filter(None, blocks), _files(folder, manifest), sep="\n\n")


def _work(stage: Mapping[str, Any]) -> str:
    if stage["cached"]:
        return "reused"
    share = stage.get("reused_share")
    return f"{show_reuse(share) + ', ' if share else ''}{stage['seconds']:.2f} s"


def check_lines(manifest: Manifest, only_failed: bool = False) -> list[str]:
    passed = [f"check passed: {c['message']}" for c in manifest["checks"] if c["passed"]]
    failed = [f"check FAILED: {c['message']}" for c in manifest["checks"] if not c["passed"]]
    if len(passed) > _PASSED_CHECKS_SHOWN:
        passed = [f"{len(passed):,} checks passed"]
    return list(map(visible, failed if only_failed else passed + failed))


def _ending(manifest: Manifest) -> str:
    if manifest["status"] == "running":
        return "The run has not ended: it is still going, or it was killed."
    if error := manifest["error"]:
        where = f" in stage '{error['stage']}'" if error["stage"] else ""
        return visible(f"The run stopped{where}: {error['message']}")
    return ""


def _headline(kind: str, metrics: Mapping[str, float | None]) -> str:
    globs = stage_class(kind).headline if kind in KINDS else ("documents", "bytes", "dropped")
    keys = [key for glob in globs for key in metrics if fnmatchcase(key, glob)]
    keys = [key for key in keys if metrics[key] is not None]
    keys = [key for key in keys if metrics[key] or not key.startswith(("dropped", "cut_"))]
    figures = {key: f"{key} {show_number(metrics[key])}" for key in keys}
    if "bytes" in figures:
        figures["bytes"] = show_bytes(metrics["bytes"] or 0)
    return ", ".join(abridged(figures.values(), _FIGURES_SHOWN))


def _files(folder: Path, manifest: Manifest) -> str:
    rows = []
    stages = [(name, stage) for name, stage in manifest["stages"].items() if stage["kind"] in KINDS]
    globs = {name: stage_class(stage["kind"]).main_files for name, stage in stages}
    for glob in dict.fromkeys(glob for own in globs.values() for glob in own):
        found = [
            f"{name}/{file}"
            for name, stage in stages
            for file in stage["artifacts"]
            if glob in globs[name] and fnmatchcase(file, glob)
        ]
        rows += found if len(found) <= _FILES_SHOWN else [listed(found, 1)]
    return "\n  ".join([f"Files are in {shown_path(folder)}", *map(visible, rows)])
