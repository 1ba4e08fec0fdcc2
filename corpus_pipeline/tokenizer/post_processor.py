"""A tokenizer's post-processor, which puts special tokens such as BOS around a document."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from corpus_pipeline.tokenizer.spec import steps

Step = dict[str, Any]


def template(before: Sequence[str], after: Sequence[str], ids: Mapping[str, int]) -> Step | None:
    """Return a post-processor that puts these tokens around a text, or around each of a pair."""

    def around(sequence: str, type_id: int) -> list[Step]:
        items = [_special(name, type_id) for name in (*before, *after)]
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


def with_bos_and_eos(
    post_processor: Step | None,
    bos: tuple[str | None, str | None],
    eos: tuple[str | None, str | None],
    add_bos: bool | None,
    ids: Mapping[str, int],
) -> Step | None:
    """Replace each (old, new) token, and add or remove BOS. The format of a pair stays as it is."""
    before, after = tokens_around(post_processor)
    has_bos = bos[0] in before or bos[1] in before
    changed = (bos[0] in before and bos[0] != bos[1]) or (eos[0] in after and eos[0] != eos[1])
    if not changed and add_bos in (None, has_bos):
        return post_processor
    if not (before or after):
        return template([str(bos[1])], [], ids)

    def edited(items: list[Step]) -> list[Step]:
        result = [_special(str(bos[1]), 0)] if add_bos and not has_bos else []
        for previous, item in zip([{}, *items], items, strict=False):
            name, type_id = (
                item.get("SpecialToken", {}).get("id"),
                next(iter(item.values()))["type_id"],
            )
            # One token may have both roles. Right after a text, it is the EOS.
            ends = name in after and (name not in before or "Sequence" in previous)
            if name and name == eos[0] and ends:
                result.append(_special(str(eos[1]), type_id))
            elif name and name in bos and not ends:
                result += [] if add_bos is False else [_special(str(bos[1]), type_id)]
            else:
                result.append(item)
        return result

    (step,) = [s for s in steps(post_processor) if "cls" in s or "single" in s][-1:]
    single, pair = map(edited, _templates(step))
    names = [item["SpecialToken"]["id"] for item in single + pair if "SpecialToken" in item]
    known = step.get("special_tokens", {})
    tokens = {n: known.get(n) or {"id": n, "ids": [ids[n]], "tokens": [n]} for n in names}
    new = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens}
    kept = [new if s is step else s for s in steps(post_processor) if tokens or s is not step]
    return {"type": "Sequence", "processors": kept} if kept[1:] else next(iter(kept), None)


def _special(name: str, type_id: int) -> Step:
    return {"SpecialToken": {"id": name, "type_id": type_id}}


def _templates(step: Step) -> tuple[list[Step], list[Step]]:
    """Return what a step makes of one text and of a pair, as templates."""
    if "single" in step:
        return step["single"], step["pair"]
    sep, is_bert = step["sep"][0], step["type"] == "BertProcessing"
    single = [
        _special(step["cls"][0], 0),
        {"Sequence": {"id": "A", "type_id": 0}},
        _special(sep, 0),
    ]
    second = [{"Sequence": {"id": "B", "type_id": int(is_bert)}}, _special(sep, int(is_bert))]
    return single, single + ([] if is_bert else [_special(sep, 0)]) + second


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
