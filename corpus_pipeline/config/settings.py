"""Checking one stage's settings, with pydantic's complaints put in a user's words and places."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from corpus_pipeline.config.families import Draft
from corpus_pipeline.config.nodes import Node, Problems
from corpus_pipeline.errors import ConfigError, did_you_mean
from corpus_pipeline.stages.base import SettingError, Stage
from corpus_pipeline.stages.fields import written_name
from corpus_pipeline.stages.registry import KINDS, Kinds, stage_class
from corpus_pipeline.units import listed

_EXPECTED = {
    "string_type": "text",
    "string_too_short": "some text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number such as 0.05",
    "finite_number": "a finite number",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "literal_error": "{expected}",
    "greater_than": "a number above {gt:,}",
    "greater_than_equal": "at least {ge:,}",
    "less_than": "a number below {lt:,}",
    "less_than_equal": "at most {le:,}",
}


def class_of(draft: Draft, kinds: Kinds, problems: Problems) -> type[Stage] | None:
    kind = draft.body.entries.get("kind")
    choices = f" The kinds are {', '.join(kinds)}."
    if kind is None:
        if "kind" not in draft.unresolved:
            problems.add(draft.place, draft.where, f"'kind' is missing.{choices}")
    elif str(kind.value) not in kinds:
        hint = (
            did_you_mean(str(kind.plain()), kinds)
            or f"{choices} For a plug-in, pass --plugin FILE.py."
        )
        message = f"unknown stage kind {kind.described}.{hint}"
        problems.add(kind.place, f"{draft.where}.kind", message)
    else:
        return kinds[str(kind.value)]()
    return None


def build_stage(
    model: type[Stage], draft: Draft, values: Mapping[str, Any], problems: Problems
) -> Stage | None:
    """`values` are the draft's settings, with paths anchored and families listed."""
    fields = {written_name(name, info): info for name, info in model.model_fields.items()}
    known = [*fields, "for_each"]
    unknown = [setting for setting in draft.body.mapping if setting not in known]
    meant = set(draft.unresolved)
    for setting in unknown:
        close = did_you_mean(setting, known)
        meant |= {name for name in known if repr(name) in close}
        hint = close or f" Its settings are {', '.join(known[2:-1])}."
        if owners := [
            kind for kind in KINDS if not close and setting in stage_class(kind).model_fields
        ]:
            hint += f" That one belongs to {listed(owners)}."
        message = f"{values['kind']} has no setting {setting!r}.{hint}"
        problems.add(draft.body.key_place(setting), draft.where, message)
    for setting, node in draft.body.entries.items():
        if setting.endswith("bytes"):
            problems.warn_of_billions(node, f"{draft.where}.{setting}")
    try:
        return model.model_validate({k: v for k, v in values.items() if k not in unknown})
    except ValidationError as error:
        _note(error, fields, draft, meant, problems)
    except ConfigError as error:
        problems.add(draft.place, draft.where, str(error))
    return None


def note_at_setting(draft: Draft, setting: str, message: str, problems: Problems) -> None:
    node = draft.body.entries.get(setting)
    problems.add(node.place if node else draft.place, f"{draft.where}.{setting}", message)


def _note(
    error: ValidationError,
    fields: Mapping[str, FieldInfo],
    draft: Draft,
    noted: Collection[str],
    problems: Problems,
) -> None:
    seen: set[int] = set()
    # A setting with two forms fails once for each; our own validators explain it best.
    for detail in sorted(error.errors(), key=lambda detail: detail["type"] != "value_error"):
        steps, cause = detail["loc"], detail.get("ctx", {}).get("error")
        if isinstance(cause, SettingError):
            if not noted:
                note_at_setting(draft, cause.setting, str(cause), problems)
        elif not steps:
            if not noted:
                problems.add(draft.place, draft.where, str(cause))
        elif detail["type"] == "missing" and len(steps) == 1:
            if steps[0] not in noted:
                about = fields[str(steps[0])].description or ""
                problems.add(draft.place, draft.where, f"{steps[0]!r} is missing. {about}".strip())
        elif id(node := _node_at(draft.body, steps)) not in seen:
            seen.add(id(node))
            problems.add(node.place, f"{draft.where}.{steps[0]}", _message(detail, node))


def _node_at(node: Node, steps: tuple[int | str, ...]) -> Node:
    for step in steps:
        if step in node.mapping:
            node = node.mapping[str(step)]
        elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
    return node


def _message(detail: Mapping[str, Any], node: Node) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind == "value_error":
        message = str(context["error"])
    elif kind in _EXPECTED:
        message = f"expected {_EXPECTED[kind].format(**context)}, but found {node.described}."
    elif kind == "too_short":
        message = f"give at least {context['min_length']}; there are {context['actual_length']}."
    elif kind in ("missing", "extra_forbidden"):
        message = f"{detail['loc'][-1]!r} is {'missing' if kind == 'missing' else 'unknown'} here."
    else:
        message = f"{detail['msg']}, but it is {node.described}."
    if kind == "string_type" and detail["loc"] == ("input",) and isinstance(node.value, list):
        message += " Name one stage; a mix stage joins several corpora."
    elif kind == "string_type":
        message += " If it is meant as text, put it in quotes."
    if kind == "literal_error" and isinstance(node.value, str):
        message += did_you_mean(node.value.lower(), context["expected"].split("'")[1::2])
    if len(node.heads) > 1:
        message += f" The value comes from {node.heads[-1].place}."
    return message
