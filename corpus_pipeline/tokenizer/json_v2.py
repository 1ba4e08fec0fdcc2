"""Convert the "2.0" tokenizer.json that tokenizers 1.0 saves to the layout that 0.23 reads too."""

from typing import Any

from corpus_pipeline.pretokenize.dialects import dialect_problem
from corpus_pipeline.pretokenize.patterns import NAMED

_Step = dict[str, Any]

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}


def to_old_layout(new: dict[str, Any]) -> dict[str, Any]:
    """Return the components and the model. Raises ValueError if the old layout lacks a feature."""
    model = dict(new["model"])
    splits = _splits(new.get("pre_tokenizer"))
    rewrite = new.get("piece_normalizer") or {"type": None}
    if model.pop("byte_level", False):
        splits = _with_bytes(splits, rewrite)
    elif rewrite["type"]:
        splits = _with_metaspace(splits, rewrite)
    pre_tokenizer = {"type": "Sequence", "pretokenizers": splits} if splits else None
    names = {entry["id"]: entry["content"] for entry in new["added_tokens"]}
    added = [{key: e[key] for key in e if key != "control"} for e in new["added_tokens"]]
    return {
        "added_tokens": added,
        "normalizer": _plain_regexes(new.get("normalizer")),
        "pre_tokenizer": splits[0] if len(splits) == 1 else pre_tokenizer,
        "post_processor": _template(new.get("post_processor"), names),
        "decoder": _decoder(_plain_regexes(new.get("decoder"))),
        "model": model,
    }


def _plain_regexes(value: Any) -> Any:
    """`{"Regex": {"pattern": R, "syntax": S}}` becomes `{"Regex": R}`, at any depth."""
    if isinstance(value, list):
        return [_plain_regexes(item) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(regex := value.get("Regex"), dict):
        if regex.get("syntax") != "oniguruma" and (problem := dialect_problem(regex["pattern"])):
            raise ValueError(problem.rstrip("."))
        return {"Regex": regex["pattern"]}
    return {key: _plain_regexes(item) for key, item in value.items()}


def _splits(step: _Step | None) -> list[_Step]:
    if step is None:
        return []
    if step["type"] == "Sequence":
        return [split for member in step["pretokenizers"] for split in _splits(member)]
    defaults = {"behavior": "Isolated", "invert": False} if step["type"] == "Split" else {}
    return [_plain_regexes(step) | {key: step.get(key, value) for key, value in defaults.items()}]


def split_step(pattern: dict[str, str], behavior: str) -> _Step:
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": False}


def _with_bytes(splits: list[_Step], rewrite: _Step) -> list[_Step]:
    gpt2 = splits[-1:] == [split_step({"Regex": NAMED["gpt2"]}, "Isolated")]
    before = splits[:-1] if gpt2 else splits
    prefix = rewrite["type"] == "PrefixSpace" and not before
    if rewrite["type"] and not prefix:
        raise ValueError(f"tokenizers 0.23 cannot put {rewrite['type']} before these splits")
    return [*before, BYTE_LEVEL | {"add_prefix_space": prefix, "use_regex": gpt2}]


def _with_metaspace(splits: list[_Step], rewrite: _Step) -> list[_Step]:
    if rewrite["type"] != "Metaspace":
        raise ValueError(f"tokenizers 0.23 has {rewrite['type']} only for byte-level models")
    space = rewrite["replacement"]
    split = splits[:1] == [split_step({"String": space}, "MergedWithNext")]
    squeeze = rewrite.get("whitespace_match") == "any_unicode"
    if squeeze and not split:
        raise ValueError("tokenizers 0.23 cannot join runs of whitespace without splitting there")
    step = {"replacement": space, "prepend_scheme": rewrite["prepend"], "split": split}
    before = [{"type": "WhitespaceSplit"}] if squeeze else []
    return [*before, {"type": "Metaspace", **step}, *splits[split:]]


def _decoder(step: _Step | None) -> _Step | None:
    """0.23 asks for fields of ByteLevel that play no part in decoding."""
    if step and step["type"] == "Sequence":
        return step | {"decoders": [_decoder(member) for member in step["decoders"]]}
    return BYTE_LEVEL | step if step and step["type"] == "ByteLevel" else step


def _template(step: _Step | None, names: dict[int, str]) -> _Step | None:
    if step is None:
        return None
    tokens: dict[str, _Step] = {}

    def convert(items: list[_Step]) -> list[_Step]:
        found = []
        for item in items:
            type_id = item.get("type_id", 0)
            if "seq" in item:
                found.append({"Sequence": {"id": item["seq"], "type_id": type_id}})
            for i in item.get("ids", ()):
                name = names.get(i, str(i))
                tokens[name] = {"id": name, "ids": [i], "tokens": [name]}
                found.append({"SpecialToken": {"id": name, "type_id": type_id}})
        return found

    single = convert(step.get("single") or [{"seq": "A"}])
    pair = convert(step.get("pair") or [{"seq": "A"}, {"seq": "B", "type_id": 1}])
    return {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens}
