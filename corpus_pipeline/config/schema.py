"""The JSON Schema of configs, made from the stages' models. It serves editors; `validate` rules."""

from typing import Any

from corpus_pipeline.config.families import NAME
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.registry import BUILT_IN, Kinds

Schema = dict[str, Any]

_FILLED_IN: Schema = {"$ref": "#/definitions/reference"}
_NUMBER: Schema = {"anyOf": [{"type": "number"}, {"$ref": "#/definitions/numeral"}, _FILLED_IN]}
_METRIC: Schema = {"type": "string", "description": "STAGE.KEY, such as counts.bytes_per_token."}


def _with_metric(**others: Schema) -> Schema:
    fields = {"type": "object", "properties": {"metric": _METRIC, **others}}
    return fields | {"required": ["metric"], "additionalProperties": False}


_BOUND: Schema = {
    "description": "An inclusive bound: a number, or a multiple of another metric.",
    "anyOf": [*_NUMBER["anyOf"], _with_metric(times=_NUMBER)],
}
_CHECK = _with_metric(min=_BOUND, max=_BOUND)
_FOR_EACH: Schema = {
    "description": "Makes a family: lists of values, or named members with their values.",
    "anyOf": [{"type": "object"}, _FILLED_IN],
}


def config_schema(kinds: Kinds = BUILT_IN) -> Schema:
    stage = {
        "type": "object",
        "properties": {"kind": {"anyOf": [{"enum": list(kinds)}, _FILLED_IN]}},
        "required": ["kind"],
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
                "then": {"$ref": f"#/definitions/{kind}"},
            }
            for kind in kinds
        ],
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "corpus-pipeline config",
        "type": "object",
        "properties": {
            "name": {"description": "The run's name. By default, the file's stem."},
            "seed": {"description": "For every random choice.", "default": 0, **_NUMBER},
            "vars": {"description": "Values that ${name} reads.", "type": ["object", "null"]},
            "stages": {
                "type": "object",
                "propertyNames": {"pattern": f"^{NAME}$"},
                "additionalProperties": stage,
            },
            "checks": {
                "anyOf": [{"type": "array", "items": {"anyOf": [_CHECK, _FILLED_IN]}}, _FILLED_IN]
            },
        },
        "required": ["stages"],
        "additionalProperties": False,
        "definitions": {
            "reference": {"type": "string", "pattern": r"\$\{"},
            "numeral": {"type": "string", "pattern": r"^[-+]?[0-9]"},
            **{kind: _stage_schema(load()) for kind, load in kinds.items()},
        },
    }


def _stage_schema(stage: type[Stage]) -> Schema:
    model = stage.model_json_schema()
    definitions = model.get("$defs", {})
    settings = {
        name: {key: field[key] for key in ("description", "default") if field.get(key) is not None}
        | {"anyOf": [*_forms(field, definitions), _FILLED_IN]}
        for name, field in model["properties"].items()
    }
    return {
        "description": model.get("description", "").split("\n\n")[0],
        "properties": settings | {"for_each": _FOR_EACH},
        "required": model["required"],
        "additionalProperties": False,
    }


def _forms(field: Schema, definitions: Schema) -> list[Schema]:
    """The ways to write a value. An editor types YAML's scalars, which we read as text."""

    def any_form(inner: Schema) -> Schema:
        return {"anyOf": [*_forms(inner, definitions), _FILLED_IN]}

    if "$ref" in field:
        field = definitions[field["$ref"].rpartition("/")[2]]
    if "anyOf" in field:
        return [form for branch in field["anyOf"] for form in _forms(branch, definitions)]
    if "enum" in field or "const" in field:
        return [{"enum": field.get("enum") or [field["const"]]}]
    match field.get("type"):
        case "string":
            return [{"type": ["string", "number", "boolean"]}]
        case "integer" | "number":
            return list(_NUMBER["anyOf"][:2])
        case "boolean":
            return [{"enum": [True, False, "yes", "no", "on", "off"]}]
        case "array":
            items = field["items"]
            return [{"type": "array", "items": any_form(items)}, *_forms(items, definitions)]
        case "object":
            others = field.get("additionalProperties")
            named = {key: any_form(inner) for key, inner in field.get("properties", {}).items()}
            rest = any_form(others) if isinstance(others, dict) else bool(others)
            return [{"type": "object", "properties": named, "additionalProperties": rest}]
    return [{"type": field["type"]} if "type" in field else {}]
