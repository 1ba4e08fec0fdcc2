"""Comparing a run directory with its manifest."""

from pathlib import Path

from corpus_pipeline.engine.cache.digests import files_under, matching
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors import Executor
from corpus_pipeline.engine.runs.manifest import Manifest, artifact_digests
from corpus_pipeline.progress import listening


def check_files(folder: Path, manifest: Manifest, executor: Executor) -> dict[str, str]:
    """A recorded file is `ok`, `changed` or `missing`; another in a stage's folder is `extra`."""
    recorded = {"config.yml": manifest["config_digest"]} | artifact_digests(manifest)
    on_disk = {f"{s}/{file}" for s in manifest["stages"] for file in files_under(folder / s)}
    present = [n for n in recorded if n in on_disk | {"config.yml"} and (folder / n).is_file()]
    total = sum((folder / name).stat().st_size for name in present)
    with progress_bar("verify", total) as bar, listening(bar):
        intact = matching(folder, {name: recorded[name] for name in present}, executor)
    states = dict.fromkeys(recorded, "missing")
    states |= {name: "ok" if name in intact else "changed" for name in present}
    return states | dict.fromkeys(sorted(on_disk - recorded.keys()), "extra")
