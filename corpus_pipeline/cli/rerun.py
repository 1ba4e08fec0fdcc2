"""`corpus-pipeline rerun`."""

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json, shown_path, table, visible
from corpus_pipeline.engine import DEFAULT_CACHE
from corpus_pipeline.units import counted

_ALLOWED = {
    "extended": "have the same values, and keys that this release adds.",
    "redrawn": "are the report's, which this release lays out anew.",
}


def command(
    run: options.RunFolder,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
    out: options.Out = None,
    cache_dir: options.CacheDir = DEFAULT_CACHE,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Compute a run again with no cache, and compare every artifact."""
    from corpus_pipeline.config.overrides import parse_overrides
    from corpus_pipeline.engine.cache.store import Cache
    from corpus_pipeline.engine.executors import ThreadExecutor
    from corpus_pipeline.engine.plan.explanations import show_changes
    from corpus_pipeline.engine.rerun import recompute, recorded_config
    from corpus_pipeline.engine.runs.compare import compare_runs
    from corpus_pipeline.engine.runs.manifest import read_manifest

    # Another run may move `latest` meanwhile.
    run = run.resolve()
    config = recorded_config(
        run, read_manifest(run), parse_overrides(overrides or ()), plugins or ()
    )
    again = recompute(config, Cache(cache_dir), ThreadExecutor(workers), out)
    found = compare_runs(run, again.path, as_rerun=True)
    states = found.files
    # A later release may write more files and metrics; that takes nothing from the match.
    recorded = [state for state in states.values() if state != "new"]
    identical = set(recorded) <= {"identical", *_ALLOWED} and not found.other_documents
    found.changes["run"].pop("status", None)
    changes = {
        "versions": show_changes(found.changes["run"] | found.changes["revisions"]),
        "inputs": found.inputs,
        "documents": found.other_documents,
        "settings": [
            line.replace(".", ": ", 1) for line in show_changes(found.changes["settings"])
        ],
    }
    if as_json:
        print_json({"identical": identical, "path": str(again.path), **changes, "files": states})
    elif not (quiet and identical):
        for version in changes["versions"]:
            print(f"version: {visible(version)}")
        for change in changes["inputs"] + changes["settings"] + changes["documents"]:
            print(visible(change))
        if rows := [[state, name] for name, state in states.items() if state != "identical"]:
            print(table(rows))
        same = recorded.count("identical")
        print(f"{same:,} of {counted(len(recorded), 'artifact')} are identical.")
        for state, meaning in _ALLOWED.items():
            if state in recorded:
                print(f"{recorded.count(state):,} more {meaning}")
        print("The run is reproduced." if identical else "The run is NOT reproduced.")
        print(f"The new run is in {shown_path(again.path)}")
    raise typer.Exit(0 if identical else 1)
