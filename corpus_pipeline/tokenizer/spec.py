"""A spec is the content of a tokenizer.json, in the layout that tokenizers 0.23 and 1.0 read."""

import json
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_text
from corpus_pipeline.machine import collector_paused
from corpus_pipeline.tokenizer.json_v2 import to_old_layout

Spec = dict[str, Any]

# Ids index arrays, so one stray huge id must not ask for gigabytes.
MAX_VOCABULARY = 2**24
FLAGS = ("single_word", "lstrip", "rstrip", "normalized")  # of an added token, beside `special`
_FIELDS = (
    *("truncation", "padding", "added_tokens"),
    *("normalizer", "pre_tokenizer", "post_processor", "decoder", "model"),
)
_SEQUENCE_KEYS = ("pretokenizers", "normalizers", "decoders", "processors")


def read_object(file: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object. `json` itself handles a BOM and UTF-16."""
    try:
        with collector_paused():
            value = json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}. "
            "If the file is truncated or was edited, get it again."
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid JSON: {error}. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    if not isinstance(value, dict):
        raise InputError(f"{file}: a tokenizer file holds one JSON object, and this one does not.")
    return value


def new_spec(**fields: Any) -> Spec:
    """Return a spec with these fields in the usual order, and None for the others."""
    return {"version": "1.0"} | {field: fields.get(field) for field in _FIELDS}


def read_spec(file: Path) -> Spec:
    return checked_spec(read_object(file), file)


def checked_spec(spec: Spec, file: Path) -> Spec:
    """Return the spec with every field present, and without truncation, padding or dropout."""
    model = spec.get("model")
    if not isinstance(model, dict) or not model.get("vocab"):
        raise InputError(f"{file}: not a tokenizer.json: it has no 'model' with a 'vocab'.")
    model = {"type": _model_type(model)} | model
    if model.get("dropout"):
        model["dropout"] = None
    spec = spec | {"truncation": None, "padding": None, "model": model}
    try:
        check_ids(vocab_ids(model), file)
        spec["added_tokens"] = _numbered(spec.get("added_tokens") or [], model)
        if spec.get("version") == "2.0":
            spec = to_old_layout(spec)
        return new_spec(**spec)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        problem = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{file}: not a usable tokenizer.json: {problem}.") from None


def vocab_ids(model: dict[str, Any]) -> dict[str, int]:
    """Map each token to its id. A Unigram model lists (token, score) in the order of its ids."""
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {token: i for i, (token, _) in enumerate(vocab)}


def check_ids(ids: Mapping[Any, Any], file: Path) -> None:
    for token, i in ids.items():
        if type(i) is not int or not 0 <= i < MAX_VOCABULARY:
            raise InputError(
                f"{file}: {token!r} has the id {repr(i)[:40]}. "
                f"Ids are whole numbers from 0 to {MAX_VOCABULARY - 1:,}."
            )


def _numbered(added: list[dict[str, Any]], model: dict[str, Any]) -> list[dict[str, Any]]:
    """Number added tokens as Hugging Face `tokenizers` does: it ignores the ids in the file."""
    ids = vocab_ids(model)
    new: dict[str, int] = {}
    entries = {}
    for entry in added:
        name = entry["content"]
        i = ids[name] if name in ids else new.setdefault(name, len(model["vocab"]) + len(new))
        entries[name] = added_token(name, i, special=False) | entry | {"id": i}
    return [entry for name, entry in entries.items() if name.encode()]


def _model_type(model: dict[str, Any]) -> str:
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def steps(component: dict[str, Any] | None) -> list[dict[str, Any]]:
    """Flatten a normalizer, pre-tokenizer, post-processor or decoder into a list of its steps."""
    if component is None:
        return []
    if component.get("type") != "Sequence":
        return [component]
    members: list[Any] = next((component[key] for key in _SEQUENCE_KEYS if key in component), [])
    return [step for member in members for step in steps(member)]


def merge_pairs(model: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the merges, which older files write as `"left right"` and newer ones as pairs."""
    halves = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
    return [(left, right) for left, right in halves]


def added_token(content: str, token_id: int, *, special: bool = True) -> dict[str, Any]:
    return {"id": token_id, "content": content, **dict.fromkeys(FLAGS, False), "special": special}


def all_ids(spec: Spec) -> dict[str, int]:
    """Map each token to its id, added tokens included."""
    return vocab_ids(spec["model"]) | {e["content"]: e["id"] for e in spec["added_tokens"]}


def with_added_tokens(spec: Spec, tokens: list[dict[str, Any]]) -> Spec:
    """Add tokens, each given as `content` and flags, or update the flags of existing ones.

    A token that the tokenizer has keeps its id, and the others follow the highest id.
    """
    if not tokens:
        return spec
    model, ids = spec["model"], all_ids(spec)
    free = count(max(ids.values()) + 1)
    entries = {entry["content"]: entry for entry in spec["added_tokens"]}
    for token in tokens:
        name = token["content"]
        old = entries.get(name) or added_token(name, ids[name] if name in ids else next(free))
        entries[name] = old | token
    added = list(entries.values())
    # Where ids leave a gap, only a place in the model's vocabulary keeps a token's id.
    if isinstance(model["vocab"], dict) and _numbered(added, model) != added:
        model = model | {"vocab": model["vocab"] | {e["content"]: e["id"] for e in added}}
    return spec | {"added_tokens": added, "model": model}


def write_spec(spec: Spec, folder: Path) -> None:
    # Indenting takes `json` off its C encoder, which costs seconds on a large vocabulary.
    fields = (
        f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in spec.items()
    )
    write_text(folder / "tokenizer.json", "{\n  " + ",\n  ".join(fields) + "\n}\n")
