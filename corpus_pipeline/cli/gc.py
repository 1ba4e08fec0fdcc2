"""`corpus-pipeline gc`."""

import re
from itertools import groupby
from typing import Annotated

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json, shown_path, table
from corpus_pipeline.engine import DEFAULT_CACHE
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.units import counted, parse_bytes, show_bytes

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def command(
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Remove results unused for this long: 12h, 30d, 8w."),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Remove the least recently used, down to this: 50GB."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Remove nothing.")] = False,
    cache_dir: options.CacheDir = DEFAULT_CACHE,
    as_json: options.AsJson = False,
) -> None:
    """Show the cache, and trim it by age or size. Run directories stay whole."""
    from corpus_pipeline.engine.cache.store import Cache
    from corpus_pipeline.engine.cache.trimming import list_items, trim

    max_idle = None if older_than is None else _age(older_than)
    max_bytes = None if max_size is None else _size(max_size)
    trimming = max_idle is not None or max_bytes is not None
    cache = Cache(cache_dir)
    items = list_items(cache)
    removed, in_use = trim(cache, items, max_idle, max_bytes, dry_run) if trimming else ([], [])
    groups = {"held": items, "removed": removed, "in_use": in_use}
    totals = {k: {"results": len(v), "bytes": sum(i.bytes for i in v)} for k, v in groups.items()}
    if as_json:
        print_json({"path": str(cache.root), "dry_run": dry_run, **totals})
        return
    said = {
        k: f"{counted(v['results'], 'result')}, {show_bytes(v['bytes'])}" for k, v in totals.items()
    }
    print(
        f"{shown_path(cache.root)} {'held' if removed and not dry_run else 'holds'} {said['held']}."
    )
    if trimming:
        print(f"{'Would remove' if dry_run else 'Removed'} {said['removed']}.")
        if in_use:
            print(f"Left {said['in_use']}, in use by a running job.")
    elif items:
        rows = [["kind", "results", "size", "longest unused"]]
        for kind, found in groupby(sorted(items, key=lambda i: i.kind), lambda i: i.kind):
            group = list(found)
            size, days = sum(item.bytes for item in group), group[0].idle_seconds // _SECONDS["d"]
            rows.append([kind, f"{len(group):,}", show_bytes(size), counted(max(days, 0), "day")])
        print(f"\n{table(rows, right=[1, 2, 3])}\n\nTrim it with --older-than or --max-size.")


def _age(text: str) -> float:
    units = "s|m|h|d|w|seconds?|minutes?|hours?|days?|weeks?"
    if match := re.fullmatch(rf"(\d+(?:\.\d+)?) ?({units})", text.strip().lower()):
        return float(match[1]) * _SECONDS[match[2][0]]
    raise ConfigError(f"--older-than: {text!r} is not an age. Write it like 12h, 30d or 8w.")


def _size(text: str) -> int:
    try:
        return parse_bytes(text)
    except ValueError as error:
        raise ConfigError(f"--max-size: {error}") from None
