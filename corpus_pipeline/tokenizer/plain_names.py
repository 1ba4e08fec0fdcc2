"""Keep the name of a special token or of a byte, such as `<0x41>`, plain text.

Whole pieces need `ignore_merges`, which looks up every pre-token in the vocabulary, and so also the
text between two whole pieces. A second pre-tokenizer step splits a pre-token that is such a name.
It splits where the merges leave a boundary anyway, so the ids are those of merging alone.
"""

from collections import defaultdict
from itertools import accumulate, combinations

from corpus_pipeline.tokenizer.merge_word import merge_word
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, any_of, isolating, whole_pieces
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs


def with_names_plain(spec: Spec) -> Spec:
    """Return the spec with that step, made anew for its present tokens and merges."""
    model, pieces = spec["model"], whole_pieces(spec)
    if not pieces or not model.get("ignore_merges"):
        return spec
    special = [entry["content"] for entry in spec["added_tokens"] if entry["special"]]
    names = (model["vocab"].keys() & {*special, *BYTE_NAMES}) - set(pieces)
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
    starts_of_names = [rf"(?=(?:{any_of(by_cut[n])})\z)[\s\S]{{{n}}}" for n in sorted(by_cut)]
    return spec | {"pre_tokenizer": isolating(pieces, "|".join(starts_of_names))}
