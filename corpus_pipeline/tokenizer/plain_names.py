"""Keep the name of a special token or of a byte, such as `<0x41>`, plain text.

A pre-tokenizer step splits such a name where its tokens have a boundary anyway, so the ids are
those that sentencepiece gives. Hugging Face `tokenizers` would find the name in the vocabulary:

- In BPE, whole pieces need `ignore_merges`, which looks up every pre-token, and so also the text
  between two whole pieces.
- Unigram looks for every token at every position.
"""

from collections import Counter, defaultdict
from itertools import accumulate, combinations, pairwise

from corpus_pipeline.tokenizer.json_v2 import split_step
from corpus_pipeline.tokenizer.merge_word import merge_word
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, any_of, isolating, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs


def with_names_plain(spec: Spec) -> Spec:
    """Return the spec with that step, made anew for its present tokens and merges."""
    model, pieces = spec["model"], whole_pieces(spec)
    if pieces and model["type"] == "Unigram":
        return unigram_with_names_plain(spec)
    if not pieces or not model.get("ignore_merges"):
        return spec
    names = (model["vocab"].keys() & _names(spec)) - set(pieces)
    parts = {name[a:b] for name in names for a, b in combinations(range(len(name) + 1), 2)}
    ranks = {
        (left.encode(), right.encode()): rank
        for rank, (left, right) in enumerate(merge_pairs(model))
        if left + right in parts
    }
    by_cut = defaultdict(list)
    for name in sorted(names):
        starts = [len(name[:at].encode()) for at in range(len(name))]
        tokens = merge_word(name.encode(), starts, ranks).parts
        cuts = accumulate(len(token.decode()) for token in tokens[:-1])
        if cut := next((at for at in cuts if names.isdisjoint((name[:at], name[at:]))), None):
            by_cut[cut].append(name)
    heads = "|".join(rf"(?=(?:{any_of(by_cut[n])})\z)[\s\S]{{{n}}}" for n in sorted(by_cut))
    step = split_step({"Regex": rf"\A(?:{heads})"}, "Isolated") if heads else None
    return spec | {"pre_tokenizer": isolating(pieces, step)}


def unigram_with_names_plain(spec: Spec) -> Spec:
    """Split each name between the two characters that the fewest other tokens join.

    Two unknown characters count as joined, since they share one unknown token.
    """
    pieces, tokens = whole_pieces(spec), {token for token, _ in spec["model"]["vocab"]}
    names = (tokens & _names(spec)) - set(pieces)
    joined = Counter(pair for token in tokens - names for pair in pairwise(token))
    rests = defaultdict(list)
    for name in sorted(name for name in names if len(name) > 1):
        costs = [joined[pair] + tokens.isdisjoint(pair) for pair in pairwise(name)]
        cut = costs.index(min(costs)) + 1
        rests[name[:cut]].append(name[cut:])
    if not rests:
        return spec
    # A whole piece that holds a name matches first, and so stays whole.
    holding = [any_of([piece]) for piece in pieces if any(name in piece for name in names)]
    starts = [f"{any_of([start])}(?=(?:{any_of(rest)}))" for start, rest in rests.items()]
    step = split_step({"Regex": "|".join([*holding, *starts])}, "MergedWithPrevious")
    return spec | {"pre_tokenizer": isolating(pieces, step)}


def _names(spec: Spec) -> set[str]:
    return {*BYTE_NAMES, *(entry["content"] for entry in spec["added_tokens"] if entry["special"])}
