"""Which tokenizers the compiled encoder takes, and what it needs to know about each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.character_merges import character_merges
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, NO_RANK, merge_ranks
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import CODE_POINTS, NUMBER, class_table, having
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe, check_model, normal_form, pattern_of
from corpus_pipeline.tokenizer.encoders.dropped_bytes import missing_bytes
from corpus_pipeline.tokenizer.spec import Spec, merge_pairs, steps

# A kilobyte of trie for each byte, at worst.
MAX_ADDED_BYTES = 200_000


@dataclass(frozen=True)
class EncodingPlan:
    """A tokenizer's steps, in the form in which the compiled encoder runs them."""

    form: str | None  # nfc, nfd, nfkc or nfkd
    prefix_space: bool
    word_encoder: Callable[[], WordEncoder]  # makes one for a thread
    # The reference encodes the documents that contain one of these: bytes that the vocabulary
    # lacks, and strings on which the versions of `tokenizers` disagree.
    exceptions: list[bytes]


def plan_encoding(spec: Spec) -> EncodingPlan:
    """Raises NotByteBpe with the reason why the compiled encoder cannot run the tokenizer."""
    model, added = spec["model"], spec["added_tokens"]
    check_model(model)
    prefix_space, pattern = _pre_tokenizer(spec)
    form, vocab = normal_form(spec), model["vocab"]
    size = max(chain(vocab.values(), (token["id"] for token in added))) + 1
    if size > NO_ID or len(model["merges"]) > NO_RANK:
        raise NotByteBpe(f"it has over {NO_ID:,} ids or over {NO_RANK:,} merges")
    if len(set(vocab.values())) < len(vocab):
        raise NotByteBpe("two of its tokens share an id")
    if sum(len(token["content"].encode()) for token in added) > MAX_ADDED_BYTES:
        raise NotByteBpe(f"its added tokens take over {MAX_ADDED_BYTES:,} bytes")
    tokens, not_bytes = _tokens(vocab, size)
    exceptions = [name.encode() for name in not_bytes] if model.get("ignore_merges") else []
    if pattern.rules and pattern.rules.digits_first:
        newer = having(r"\p{N}") & (class_table("gpt2") != NUMBER)
        exceptions += [chr(code).encode() for code in np.flatnonzero(newer)]
    whole_ids = np.flatnonzero(tokens.sizes if model.get("ignore_merges") else []).astype(np.uint32)
    merges = _merges(model)
    byte_ids = np.array([vocab.get(to_byte_level(bytes([byte])), NO_ID) for byte in range(256)])
    exceptions += missing_bytes(vocab)
    tables = merge_ranks(merges, byte_ids), tokens.take(whole_ids), whole_ids
    word_encoder = partial(
        WordEncoder, *tables, character_merges(merges, byte_ids, tokens), pattern
    )
    return EncodingPlan(form, prefix_space, word_encoder, exceptions)


def _pre_tokenizer(spec: Spec) -> tuple[bool, Pattern]:
    """Return whether a space is put before the text, and how the text is split."""
    match steps(spec.get("pre_tokenizer")):
        case [{"type": "ByteLevel", "add_prefix_space": True} as only]:
            return True, Pattern.named("gpt2" if only.get("use_regex", True) else "none")
    pattern = pattern_of(spec)
    if pattern.rules is None:
        raise NotByteBpe("its pattern is not one of the named ones")
    return False, pattern


def _tokens(vocab: dict[str, int], size: int) -> tuple[Texts, list[str]]:
    """Return each id's bytes, and the tokens outside the byte-level alphabet, which have none."""
    names, ids = list(vocab), np.fromiter(vocab.values(), np.int64, len(vocab))
    sizes = np.fromiter(map(len, names), np.int64, len(names))
    byte_of = np.full(CODE_POINTS, -1, np.int16)
    byte_of[list(map(ord, to_byte_level(bytes(range(256)))))] = range(256)
    data = byte_of[np.frombuffer("".join(names).encode("utf-32-le"), "<u4")]
    odd = np.unique(np.searchsorted(sizes.cumsum(), np.flatnonzero(data < 0), side="right"))
    starts, ends = np.zeros((2, size), np.int64)
    starts[ids], ends[ids] = sizes.cumsum() - sizes, sizes.cumsum()
    ends[ids[odd]] = starts[ids[odd]]
    return Texts(data.astype(np.uint8), starts, ends), [names[i] for i in odd]


def _merges(model: dict[str, Any]) -> NDArray[np.int64]:
    vocab, pairs = model["vocab"], merge_pairs(model)
    names = chain.from_iterable((left, right, left + right) for left, right in pairs)
    try:
        merges = np.fromiter(map(vocab.__getitem__, names), np.int64, 3 * len(pairs))
    except KeyError as error:
        raise NotByteBpe(f"a merge needs {error}, which is not in its vocabulary") from None
    return merges.reshape(-1, 3)


def template_ids(post_processor: dict[str, Any] | None) -> tuple[list[int], list[int]]:
    """Return the ids that go before a document, and those that go after it."""
    match [step for step in steps(post_processor) if step["type"] != "ByteLevel"]:
        case []:
            return [], []
        case [{"type": "RobertaProcessing" | "BertProcessing", "cls": first, "sep": last}]:
            return [first[1]], [last[1]]
        case [{"type": "TemplateProcessing", "single": template, "special_tokens": tokens}]:
            sides: list[list[int]] = [[]]
            for item in template:
                if "Sequence" in item:
                    sides.append([])
                else:
                    sides[-1] += tokens[item["SpecialToken"]["id"]]["ids"]
            if len(sides) == 2:
                return sides[0], sides[1]
    raise NotByteBpe("its post-processor does more than put tokens around a document")
