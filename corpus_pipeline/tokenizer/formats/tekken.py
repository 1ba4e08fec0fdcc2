"""Mistral's tekken.json: tiktoken ranks that follow a block of special tokens, and a pattern."""

import base64
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.parsing import parse_pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.common import Warn, checked_tokens
from corpus_pipeline.tokenizer.config import TokenizerConfig, usual_roles
from corpus_pipeline.tokenizer.formats.tiktoken_ranks import every_split
from corpus_pipeline.tokenizer.post_processor import template
from corpus_pipeline.tokenizer.spec import MAX_VOCABULARY

# Files up to version 7 list no special tokens, and mistral-common gives them these.
_UNLISTED = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)


def is_tekken(content: dict[str, Any]) -> bool:
    return isinstance(content.get("config"), dict) and isinstance(content.get("vocab"), list)


def read(content: dict[str, Any], file: Path, warn: Warn) -> ByteBpe:
    """The file may hold more ranks than the model uses; `default_vocab_size` says how many."""
    try:
        config = content["config"]
        first, size = config["default_num_special_tokens"], config["default_vocab_size"]
        if type(first) is not int or type(size) is not int:
            raise ValueError(f"its sizes {first!r} and {size!r} are not both whole numbers")
        if not 0 <= first < size <= min(first + len(content["vocab"]), MAX_VOCABULARY):
            raise ValueError(f"its ranks do not fill a vocabulary of {size:,}")
        ranks = content["vocab"][: size - first]
        ids = {base64.b64decode(entry["token_bytes"]): first + entry["rank"] for entry in ranks}
        listed = {t["rank"]: t["token_str"] for t in content.get("special_tokens") or ()}
        names = listed or dict(enumerate(_UNLISTED))
        special = {names.get(i, f"<SPECIAL_{i}>"): i for i in range(first)}
        pattern = parse_pattern({"regex": config["pattern"]})
    except (KeyError, TypeError, ValueError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{file}: not a usable tekken.json: {problem}.") from None
    tokens = checked_tokens(ids, file, warn)
    merges = every_split(tokens, ids)
    for name, i in special.items():
        tokens[i] = name.encode()
    roles = usual_roles(special) | ({"unk_token": "<unk>"} if "<unk>" in special else {})
    return ByteBpe(
        tokens,
        merges,
        special,
        pattern,
        ignore_merges=True,
        post_processor=template(["<s>"] if "<s>" in special else [], [], special),
        config=TokenizerConfig(roles),
    )
