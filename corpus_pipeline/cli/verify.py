"""`corpus-pipeline verify`."""

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json, table
from corpus_pipeline.units import counted


def command(run: options.RunFolder, as_json: options.AsJson = False) -> None:
    """Check a run's files against the digests in its manifest."""
    from corpus_pipeline.engine.executors import ThreadExecutor
    from corpus_pipeline.engine.runs.manifest import read_manifest
    from corpus_pipeline.engine.runs.verify import check_files

    manifest = read_manifest(run)
    states = check_files(run, manifest, ThreadExecutor())
    recorded = [state for state in states.values() if state != "extra"]
    finished = manifest["status"] in ("complete", "checks_failed")
    passed = finished and set(recorded) == {"ok"}
    if as_json:
        print_json({"passed": passed, "status": manifest["status"], "files": states})
    else:
        if problems := [[state, name] for name, state in states.items() if state != "ok"]:
            print(table(problems))
        print(f"{recorded.count('ok'):,} of {counted(len(recorded), 'file')} match the manifest.")
        if not finished:
            print(f"The run is incomplete: its status is {manifest['status']!r}.")
    raise typer.Exit(0 if passed else 1)
