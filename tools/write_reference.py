"""Write docs/stages.md and configs/schema.json from the stages' models (`make docs`)."""

import inspect
import json
from pathlib import Path

from corpus_pipeline.config.schema import config_schema
from corpus_pipeline.files import json_text
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.fields import Ref
from corpus_pipeline.stages.outputs import Output
from corpus_pipeline.stages.registry import KINDS, stage_class

ROOT = Path(__file__).parent.parent
_HEAD = """# Stages

<!-- `make docs` writes this page from the docstrings and fields in corpus_pipeline/stages. -->

Every stage has a `kind`, and may have `for_each` and its own `seed` ([configs](config.md)).
"Bytes" means UTF-8 bytes of document text. A setting with no default is off.
"""
_TYPES = {"string": "text", "integer": "number", "boolean": "true or false", "object": "mapping"}


def generated_files() -> dict[Path, str]:
    index = " · ".join(f"[{kind}](#{kind})" for kind in KINDS)
    page = "\n".join([_HEAD, index + "\n", *map(_section, KINDS)])
    return {
        ROOT / "docs" / "stages.md": page,
        ROOT / "configs" / "schema.json": json_text(config_schema()),
    }


def _section(kind: str) -> str:
    model = stage_class(kind)
    schema = model.model_json_schema()
    lines = [
        f"## {kind}",
        "",
        inspect.cleandoc(model.__doc__ or ""),
        "",
        f"Returns: {model.output_type.label}.",
    ]
    lines += ["", "| setting | takes | default | meaning |", "|---|---|---|---|"]
    for name, field in schema["properties"].items():
        if name not in Stage.model_fields:
            default = "required" if name in schema["required"] else _default(field.get("default"))
            ref = model.marked(Ref).get(name)
            takes = _stages(ref, field) if ref else _takes(field)
            cells = [f"`{name}`", takes, default, field["description"]]
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _default(value: object) -> str:
    if value is None or value == []:
        return ""
    is_plain = isinstance(value, str) and value.isprintable()  # a line feed would end the row
    return f"`{value if is_plain else json.dumps(value)}`"


def _stages(ref: Ref, field: dict) -> str:
    labels = [kind.label for kind in ref.accepts]
    several = _takes(field) != "text"
    gives = f": {' or '.join(labels)}" if Output not in ref.accepts else ""
    return f"stage{'s' * several}{gives}"


def _takes(field: dict) -> str:
    if "anyOf" in field:
        return ", ".join(_takes(branch) for branch in field["anyOf"] if branch != {"type": "null"})
    if "enum" in field or "const" in field:
        return ", ".join(f"`{choice}`" for choice in field.get("enum") or [field["const"]])
    if field.get("type") == "array":
        return f"{_takes(field['items'])}, or a list"
    return _TYPES.get(field.get("type", "object"), field.get("type"))


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
