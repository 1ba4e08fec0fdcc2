"""How two runs of a stage differ, in words."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from corpus_pipeline.engine.plan.keys import Recipe
from corpus_pipeline.stages.base import UNREAD, Stage
from corpus_pipeline.units import listed

Changes = dict[str, tuple[Any, Any]]  # the old and the new value, by name


def why_different(old: Recipe, new: Recipe, stage: Stage) -> str:
    if old.kind != new.kind:
        return f"kind {old.kind} → {new.kind}"
    # Other input files may have a use for other settings, which is then no change of its own.
    settings = differing(old.settings, new.settings, only_shared=old.sources != new.sources)
    reasons = [
        *show_changes(settings),
        *changed_sources(old.sources, new.sources),
        *show_changes(differing(old.libraries, new.libraries)),
    ]
    if old.revision != new.revision:
        reasons.append(f"this release computes {new.kind} differently")
    if old.inputs != new.inputs:
        read = zip(stage.references(), new.inputs, strict=True)
        changed = [reference for (_, reference), link in read if link not in old.inputs]
        reasons.append(f"{listed(changed)} changed" if changed else "its list of inputs changed")
    if not reasons and old.text != new.text:
        reasons.append("its text is now stored" if new.text == "stored" else "cache_text changed")
    if not reasons and old.notes != new.notes:
        reasons.append("the files that it skips changed")
    if not reasons and old.key != new.key:
        reasons.append("a name or a check that it prints changed")
    return "; ".join(reasons)


def differing(old: Mapping[str, Any], new: Mapping[str, Any], only_shared: bool = False) -> Changes:
    keys = [key for key in {**old, **new} if not only_shared or (key in old and key in new)]
    pairs = {key: (old.get(key), new.get(key)) for key in keys}
    return {key: (a, b) for key, (a, b) in pairs.items() if _ordered(a) != _ordered(b)}


def _ordered(value: Any) -> Any:
    """Mappings become lists, since the order of a user's rules may change what they do."""
    if isinstance(value, Mapping):
        return [(key, _ordered(item)) for key, item in value.items()]
    return list(map(_ordered, value)) if isinstance(value, list) else value


def show_changes(changes: Changes) -> list[str]:
    return [f"{key} {show_setting(a)} → {show_setting(b)}" for key, (a, b) in changes.items()]


def changed_sources(old: Sequence[Sequence[str]], new: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each source is a name and a digest. A file under another name is matched by its digest."""
    before, after = {(s[0], s[1]) for s in old}, {(s[0], s[1]) for s in new}
    gone, came = sorted(before - after), sorted(after - before)
    gone_names, gone_digests = {name for name, _ in gone}, {digest: name for name, digest in gone}
    verbs = "changed", "may have changed", "renamed", "added", "removed"
    groups: dict[str, list[str]] = {verb: [] for verb in verbs}
    accounted = set()
    for name, digest in came:
        if name in gone_names:
            groups["may have changed" if digest == UNREAD else "changed"].append(name)
            accounted.add(name)
        elif digest in gone_digests:
            groups["renamed"].append(f"{gone_digests[digest]} → {name} (same digest)")
            accounted.add(gone_digests[digest])
        else:
            groups["added"].append(name)
    groups["removed"] = sorted(gone_names - accounted)
    yield from (f"input {verb}: {listed(names)}" for verb, names in groups.items() if names)
    if before == after and [s[1] for s in old] != [s[1] for s in new]:
        yield "the input files are read in another order, or another number of times"


def show_setting(value: Any) -> str:
    if value is None:
        return "unset"
    if isinstance(value, str) and "\n" not in value:
        return value
    return json.dumps(value, ensure_ascii=False)
