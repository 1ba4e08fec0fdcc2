"""The facts about a tokenizer.json that `inspect` prints."""

from pathlib import Path
from typing import Any

from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe, pattern_of
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.spec import Spec, read_spec, steps
from corpus_pipeline.tokenizer.vocabulary import Vocabulary


def summarize(file: Path) -> dict[str, Any]:
    """Return JSON values. `pattern` is a name, a regex, or None if there is no single pattern."""
    spec = read_spec(file)
    HuggingFaceEncoder(spec, str(file))  # refuses a file that could not encode
    vocabulary, model = Vocabulary(spec), spec["model"]
    special = {vocabulary.piece(i): i for i in sorted(vocabulary.special_ids)}
    ordinary = (i for i in range(vocabulary.size) if i not in vocabulary.special_ids)
    return {
        "model": model["type"],
        "byte_level": vocabulary.byte_level,
        "vocab_size": vocabulary.size,
        "merges": len(model["merges"]) if "merges" in model else None,
        "pattern": _pattern(spec),
        "normalizer": [step["type"] for step in steps(spec.get("normalizer"))],
        "pre_tokenizer": [step["type"] for step in steps(spec.get("pre_tokenizer"))],
        "longest_token_bytes": max((len(vocabulary.token_bytes(i)) for i in ordinary), default=0),
        "unknown_id": vocabulary.unknown_id,
        "added_tokens": len(spec["added_tokens"]),
        "special_tokens": special,
    }


def _pattern(spec: Spec) -> str | None:
    try:
        pattern = pattern_of(spec)
    except NotByteBpe:
        return None
    return pattern.regex if pattern.name == "regex" else pattern.name
