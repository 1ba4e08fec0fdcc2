"""`corpus-pipeline plan`."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import (
    print_json,
    print_warnings,
    show_reuse,
    shown_path,
    table,
)
from corpus_pipeline.engine import DEFAULT_CACHE
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.machine import available_memory
from corpus_pipeline.units import counted, show_bytes

if TYPE_CHECKING:
    from corpus_pipeline.config.loader import Config
    from corpus_pipeline.engine.plan.estimates import Forecast


def command(
    config: options.ConfigFile,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
    only: options.Only = None,
    force: options.Force = None,
    cache_dir: options.CacheDir = DEFAULT_CACHE,
    as_json: options.AsJson = False,
    mermaid: Annotated[
        bool, typer.Option("--mermaid", help="Print the graph as Mermaid, and read no data.")
    ] = False,
) -> None:
    """Say what would run and why, and the disk and memory that it needs."""
    from corpus_pipeline.config.loader import load_config
    from corpus_pipeline.config.overrides import parse_overrides
    from corpus_pipeline.engine.cache.store import Cache
    from corpus_pipeline.engine.executors import ThreadExecutor
    from corpus_pipeline.engine.failures import explained
    from corpus_pipeline.engine.plan.estimates import forecast

    if as_json and mermaid:
        raise ConfigError("choose one of --json and --mermaid.")
    loaded = load_config(config, parse_overrides(overrides or ()), plugins or ())
    loaded = loaded.only(only) if only else loaded
    if mermaid:
        print(_mermaid(loaded))
        return
    cache = Cache(cache_dir)
    print_warnings(loaded.warnings)
    with explained(cache.root):
        steps = forecast(loaded, cache, ThreadExecutor(), force or ())
    needed, free = sum(step.disk_bytes for step in steps), shutil.disk_usage(cache.root).free
    saved = sum(step.disk_saved_bytes for step in steps)
    peak, available = max(steps, key=lambda step: step.memory_bytes), available_memory()
    if as_json:
        stages = {step.pop("stage"): step for step in map(asdict, steps)}
        disk = {"disk_bytes": needed, "disk_saved_bytes": saved, "free_bytes": free}
        memory_facts = {"memory_bytes": peak.memory_bytes, "available_memory_bytes": available}
        print_json({"stages": stages, **disk, **memory_facts})
        return
    print(table([step.stage, step.kind, step.action, _why(step)] for step in steps))
    actions = Counter(step.action for step in steps)
    unsure = f", {actions['may run']:,} that may run" if actions["may run"] else ""
    print(f"\n{counted(actions['run'], 'stage')} to run{unsure}, {actions['reuse']:,} to reuse.")
    due = len(steps) - actions["reuse"]
    if due:
        room = f"{show_bytes(free)} is free" + (
            ", which may be too little" if free < needed else ""
        )
        print(f"Disk: roughly {show_bytes(needed)} more in {shown_path(cache.root)}; {room}.")
    if saved:
        print(f"Not storing text saves roughly {show_bytes(saved)} of disk.")
    if memory := peak.memory_bytes:
        room = f"; {show_bytes(available)} is available"
        if available < memory:
            room += ", so put a smaller sample before it"
        print(f"Memory: up to roughly {show_bytes(memory)} for '{peak.stage}'{room}.")


def _why(step: Forecast) -> str:
    if step.cached or not step.reused_share:
        return step.reason or ""
    return f"{step.reason}; {show_reuse(step.reused_share)}"


def _mermaid(config: Config) -> str:
    # Nodes are numbered, since a stage may be called `end`, which is a word of Mermaid's own.
    ids = {name: f"s{index}" for index, name in enumerate(config.stages)}
    lines = [f'{ids[name]}["{name}<br/>({stage.kind})"]' for name, stage in config.stages.items()]
    read = set()
    for name, stage in config.stages.items():
        for reference in dict.fromkeys(reference for _, reference in stage.references()):
            source, _, part = reference.partition(".")
            if not stage.after_checks:
                read.add(source)
                lines.append(f"{ids[source]} -->{f'|{part}|' if part else ''} {ids[name]}")
            elif source not in read:  # a report reads everything; the loose ends are enough
                lines.append(f"{ids[source]} -.-> {ids[name]}")
    return "\n    ".join(["flowchart TD", *lines])
