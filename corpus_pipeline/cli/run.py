"""`corpus-pipeline run`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_error, print_json, shown_path, table, visible
from corpus_pipeline.engine import DEFAULT_CACHE
from corpus_pipeline.errors import ConfigError, PipelineError

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://HOST:8786."),
]
_VERDICTS = {0: "passed", 1: "check failed", 2: "bad config", 3: "failed"}


def command(
    configs: options.ConfigFiles,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
    only: options.Only = None,
    force: options.Force = None,
    out: options.Out = None,
    cache_dir: options.CacheDir = DEFAULT_CACHE,
    workers: options.Workers = None,
    scheduler: Scheduler = None,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Run configs, reusing every result that is cached."""
    from corpus_pipeline.cli.output.summary import check_lines, print_run, run_as_json
    from corpus_pipeline.config.loader import load_config
    from corpus_pipeline.config.overrides import parse_overrides
    from corpus_pipeline.engine.cache.store import Cache
    from corpus_pipeline.engine.cluster import connected
    from corpus_pipeline.engine.execution import execute
    from corpus_pipeline.engine.executors import Executor, ThreadExecutor

    for path in configs:
        if "=" in str(path) and not path.exists():
            raise ConfigError(f"{path}: no such config. Each override needs its own --set.")
    if out and len(configs) > 1:
        raise ConfigError("--out names one run directory, so it takes one config.")
    if scheduler and workers:
        raise ConfigError("--workers sets local threads. With --scheduler, size the cluster.")
    values, cache = parse_overrides(overrides or ()), Cache(cache_dir)
    results: list[dict[str, Any]] = []
    for path in configs:
        if len(configs) > 1 and not (as_json or quiet):
            print(f"== {visible(str(path))}", flush=True)
        try:
            config = load_config(path, values, plugins or ())
            config = config.only(only) if only else config
            with ExitStack() as stack:
                executor: Executor = ThreadExecutor(workers)
                if scheduler:
                    executor = stack.enter_context(connected(scheduler, cache))
                run = execute(config, cache, executor, out, force or ())
        except PipelineError as error:
            print_error(error)
            results.append(_failure(path, error))
            continue
        status = 0 if run.passed else 1
        results.append({"config": str(path), "exit_status": status, **run_as_json(run.path)})
        if not (as_json or quiet):
            print_run(run.path)
            print(end="\n" * (len(configs) > 1), flush=True)
        else:
            for line in check_lines(run.manifest, only_failed=True):
                print(line, file=sys.stderr)
    if as_json:
        print_json(results if len(configs) > 1 else results[0])
    elif len(configs) > 1 and not quiet:
        _print_verdicts(results)
    sys.stdout.flush()
    raise typer.Exit(max(result["exit_status"] for result in results))


def _failure(config: Path, error: PipelineError) -> dict[str, Any]:
    from corpus_pipeline.reading.sources.urls import scrubbed

    return {
        "config": str(config),
        "exit_status": error.exit_status,
        "path": error.run_path and str(error.run_path),
        "status": "failed",
        "passed": False,
        "error": {"stage": error.stage, "message": scrubbed(str(error))},
    }


def _print_verdicts(results: list[dict[str, Any]]) -> None:
    rows = [
        [_VERDICTS[r["exit_status"]], r["config"], shown_path(Path(r["path"])) if r["path"] else ""]
        for r in results
    ]
    print(table(rows))
    print(f"{sum(result['passed'] for result in results)} of {len(results)} configs passed.")
