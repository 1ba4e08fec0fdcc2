"""How `clean` rewrites the text of one shard."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from corpus_pipeline.corpus.edits import Edit
from corpus_pipeline.corpus.shards import Shard
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.corpus.user_regex import (
    compile_regex,
    finditer_limited,
    map_documents,
    substitute,
)


class Rewriting(NamedTuple):
    replace: Mapping[str, str] | None
    keep_matches: str | None


def rewrite(steps: Rewriting, shard: Shard, texts: Texts, counts: Counter[str]) -> Edit:
    """Apply the regexes to a shard's `texts`, and add to the `counts` of earlier steps."""

    def step(metric: str, change: Callable[[str], str]) -> Texts:
        changed = Texts.of(map_documents(change, texts, lambda row: shard.origins().place(row)))
        counts[metric] += int(texts.sizes.sum() - changed.sizes.sum())
        return changed

    if steps.replace:
        rules = [partial(substitute, compile_regex(key), new) for key, new in steps.replace.items()]

        def replaced(text: str) -> str:
            total = 0
            for number, rule in enumerate(rules, 1):
                text, count = rule(text)
                counts[f"rule_matches.{number}"] += count
                total += count
            counts["replacements"] += total
            counts["replaced_documents"] += total > 0
            return text

        texts = step("replaced_bytes", replaced)
    if steps.keep_matches:
        matches = partial(finditer_limited, compile_regex(steps.keep_matches))
        texts = step("unmatched_bytes", lambda text: "".join([m[0] for m in matches(text)]))
    return Edit(texts=texts, counts=counts)
