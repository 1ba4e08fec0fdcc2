"""A tokenizer's post-processor, which puts special tokens such as BOS around a document."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from corpus_pipeline.tokenizer.spec import steps

Step = dict[str, Any]


def template(before: Sequence[str], after: Sequence[str], ids: Mapping[str, int]) -> Step | None:
    """Return a post-processor that puts these tokens around a text, or around each of a pair."""

    def around(sequence: str, type_id: int) -> list[Step]:
        items = [{"SpecialToken": {"id": name, "type_id": type_id}} for name in (*before, *after)]
        items.insert(len(before), {"Sequence": {"id": sequence, "type_id": type_id}})
        return items

    tokens = {n: {"id": n, "ids": [ids[n]], "tokens": [n]} for n in (*before, *after)}
    templates = {"single": around("A", 0), "pair": around("A", 0) + around("B", 1)}
    return {"type": "TemplateProcessing", **templates, "special_tokens": tokens} if tokens else None


def tokens_around(post_processor: Step | None) -> tuple[list[str], list[str]]:
    """Return the tokens that go before a text, and those that go after it."""
    before: list[str] = []
    after: list[str] = []
    for step in steps(post_processor):
        if "cls" in step:  # BERT's and RoBERTa's
            before, after = [step["cls"][0], *before], [*after, step["sep"][0]]
        side = before
        for item in step.get("single", ()):
            if "Sequence" in item:
                side = after
            else:
                side += step["special_tokens"][item["SpecialToken"]["id"]]["tokens"]
    return before, after


def renumbered(value: Any, new_id: Callable[[int], Any]) -> Any:
    """Return a copy of a post-processor with each id replaced."""
    if isinstance(value, list):
        return [renumbered(item, new_id) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("ids"), list):
        return value | {"ids": list(map(new_id, value["ids"]))}
    if value.get("type") in ("BertProcessing", "RobertaProcessing"):
        return value | {key: [value[key][0], new_id(value[key][1])] for key in ("cls", "sep")}
    return {key: renumbered(item, new_id) for key, item in value.items()}
