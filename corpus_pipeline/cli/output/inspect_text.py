"""What `inspect` prints for people."""

from collections.abc import Sequence
from typing import Any

from corpus_pipeline.cli.output.printing import table, visible
from corpus_pipeline.units import counted, show_number

_LISTED = 20


def dataset_text(found: dict[str, Any]) -> str:
    rows = [("format", found["format"] + (", multimodal" if found["multimodal"] else ""))]
    if found["files"] > 1:
        rows.append(("files", show_number(found["files"])))
    rows.append(("dtype", found["dtype"]))
    rows += [(key, show_number(found[key])) for key in ("sequences", "documents", "tokens")]
    if found["sequences"]:
        extremes = f"min {found['min_length']:,}, max {found['max_length']:,}"
        rows.append(("length", f"{extremes}, mean {found['mean_length']:,.2f}"))
    if "vocab_size" in found:
        rows.append(("ids", _verdict(found)))
    return "\n\n".join([table(rows), *map(_sample_text, found["samples"])])


def _verdict(found: dict[str, Any]) -> str:
    highest = "" if found["max_id"] is None else f"; the highest is {found['max_id']}"
    vocabulary = f"a vocabulary of {found['vocab_size']:,}{highest}"
    if found["ids_fit"]:
        return f"all fit {vocabulary}"
    first = found["first_outside"]
    file = f" of {first['file']}" if found["files"] > 1 else ""
    return (
        f"{found['ids_outside']:,} outside {vocabulary}; the first is {first['id']}, "
        f"at position {first['position']} in sequence {first['sequence']}{file}"
    )


def _sample_text(sample: dict[str, Any]) -> str:
    mode = f", mode {sample['mode']}" if "mode" in sample else ""
    lines = [f"sequence {sample['index']}: {counted(sample['length'], 'token')}{mode}"]
    lines.append(f"  ids   {_some(sample['ids'], sample['length'])}")
    if "eod_count" in sample:
        positions = _some(sample["eod_positions"][:_LISTED], sample["eod_count"])
        lines.append(f"  eod   {'at ' if sample['eod_count'] else ''}{positions}")
    if sample.get("unknown_count"):
        lines.append(f"  unk   {counted(sample['unknown_count'], 'unknown token')}")
    if "documents" in sample:
        origins = [_origin(document) for document in sample["documents"][:_LISTED]]
        lines.append("  from  " + _some(origins, sample["document_count"], "\n        "))
    if "text" in sample:
        lines.append(f"  text  {visible(sample['text'])}{' ...' if sample['text_is_cut'] else ''}")
    return "\n".join(lines)


def _origin(document: dict[str, Any]) -> str:
    words = [f"{document['file']}:{document['line']}"]
    words += [f"in {document['mix_source']}"] if "mix_source" in document else []
    words += [f"at {document['position']}"] if document["position"] else []
    fields = (item for item in document["fields"].items() if item[1] is not None)
    words += [f"{name}={_field(value)}" for name, value in fields]
    return visible(" ".join(words))


def _field(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _some(values: Sequence[object], total: int, separator: str = " ") -> str:
    rest = [f"... ({total - len(values):,} more)"] if total > len(values) else []
    return separator.join([*map(str, values), *rest]) or "none"


def tokenizer_text(found: dict[str, Any]) -> str:
    specials = [f"{token} = {i}" for token, i in found["special_tokens"].items()]
    rows = {
        "model": found["model"] + (", byte-level" if found["byte_level"] else ""),
        "vocabulary": show_number(found["vocab_size"]),
        "merges": found["merges"] and show_number(found["merges"]),
        "pattern": found["pattern"],
        "normalizer": ", ".join(found["normalizer"]) or "none",
        "pre-tokenizer": ", ".join(found["pre_tokenizer"]) or "none",
        "longest token": f"{found['longest_token_bytes']:,} bytes",
        "unknown id": found["unknown_id"],
        "added tokens": show_number(found["added_tokens"]),
        "special tokens": _some(specials[:_LISTED], len(specials), ", "),
    }
    return table((label, value) for label, value in rows.items() if value is not None)
