"""A BPE model's vocabulary and merges, as the tables of `bpe.encode`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.bpe.encode.character_merges import character_merges, whole_characters
from corpus_pipeline.bpe.encode.merge_ranks import NO_ID, NO_RANK, merge_ranks
from corpus_pipeline.bpe.encode.word_encoder import WordEncoder, unreachable
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.character_classes import NUMBER, class_table, having
from corpus_pipeline.pretokenize.junctions import NO_JUNCTIONS, Junctions, has_unspaced_text
from corpus_pipeline.tokenizer.byte_alphabet import UTF8_BYTES, to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.eligibility import TextSteps
from corpus_pipeline.tokenizer.encoders.huggingface import merge_ids
from corpus_pipeline.tokenizer.metaspace import BYTE_NAMES, SPACE
from corpus_pipeline.tokenizer.spec import Spec

Integers = NDArray[np.int64]

_BYTE_LEVEL_NAMES = to_byte_level(bytes(range(256)))


def word_encoder(spec: Spec, steps: TextSteps) -> tuple[WordEncoder, list[bytes]]:
    """Return the encoder, and the strings that it may get wrong.

    Those are bytes that the vocabulary lacks, and text on which versions of `tokenizers` disagree.
    The model may have `ranks`, as `merge_ranks` takes them, and `find_merges`, which returns
    `merge_ids` without the work.
    """
    model, vocab = spec["model"], spec["model"]["vocab"]
    names, ids = list(vocab), np.fromiter(vocab.values(), np.int64, len(vocab))
    highest = max([ids.max(), *(token["id"] for token in spec["added_tokens"])])
    if highest >= NO_ID or len(model["merges"]) > NO_RANK:
        raise NotByteBpe(f"it has over {NO_ID:,} ids or over {NO_RANK:,} merges")
    if np.bincount(ids).max() > 1:
        raise NotByteBpe("two of its tokens share an id")
    build = _over_bytes if steps.byte_level else _over_characters
    return build(model, names, ids, steps)


def _over_bytes(
    model: dict[str, Any], names: list[str], ids: Integers, steps: TextSteps
) -> tuple[WordEncoder, list[bytes]]:
    byte_of = np.full(ord(max(_BYTE_LEVEL_NAMES)) + 2, -1, np.int16)
    byte_of[list(map(ord, _BYTE_LEVEL_NAMES))] = range(256)
    data = byte_of.take(np.frombuffer("".join(names).encode("utf-32-le"), "<u4"), mode="clip")
    sizes = np.fromiter(map(len, names), np.int64, len(names))
    tokens, foreign = _by_id(ids, data.astype(np.uint8), sizes, data < 0)
    byte_ids = np.array([model["vocab"].get(name, NO_ID) for name in _BYTE_LEVEL_NAMES])
    merges, exceptions = _merges(model), _missing(byte_ids)
    if steps.pattern.rules and steps.pattern.rules.digits_first:
        newer = having(r"\p{N}") & (class_table("gpt2") != NUMBER)
        exceptions += [chr(code).encode() for code in np.flatnonzero(newer)]
    ranks, characters = merge_ranks(merges, byte_ids), character_merges(merges, byte_ids, tokens)
    junctions, whole = Junctions.of(tokens, merges, False), np.empty(0, np.int64)
    if model.get("ignore_merges"):
        exceptions += [names[i].encode() for i in set(foreign.tolist())]
        whole = unreachable(tokens, ranks, characters)
        # Splitting must neither make nor break a token that only a whole pre-token can be.
        if has_unspaced_text(tokens.take(whole)).any():
            junctions = NO_JUNCTIONS
    whole_words = tokens.take(whole), whole
    return WordEncoder(ranks, *whole_words, characters, steps.pattern, junctions), exceptions


def _over_characters(
    model: dict[str, Any], names: list[str], ids: Integers, steps: TextSteps
) -> tuple[WordEncoder, list[bytes]]:
    """In the tables a space stands for `▁`, so a token with a real space can never occur."""
    vocab, text = model["vocab"], "".join(names)
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    lengths = np.fromiter(map(len, names), np.int64, len(names))
    data = np.frombuffer(text.replace(SPACE, " ").encode(), np.uint8)
    character_starts = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))
    sizes = np.diff(character_starts[lengths.cumsum()], prepend=0)
    is_space = np.zeros(len(data), np.bool_)
    is_space[character_starts[:-1][codes == ord(" ")]] = True
    tokens, _ = _by_id(ids, data, sizes, is_space)

    merges, tie_ranks = _merges(model), model.get("ranks")
    byte_ids = np.array([vocab.get(name, NO_ID) for name in BYTE_NAMES])
    if SPACE not in vocab or np.isin(merges[:, :2], byte_ids).any():
        raise NotByteBpe(f"it has no token for {SPACE}, or merges its fallback bytes")
    byte_ids[:128] = [vocab.get(chr(code), byte_ids[code]) for code in range(128)]
    byte_ids[ord(" ")] = vocab[SPACE]
    if steps.splits_at_spaces:
        merges = merges[data[tokens.starts[merges[:, 1]]] != ord(" ")]
    characters = whole_characters(codes[lengths.cumsum()[lengths == 1] - 1], ids[lengths == 1])
    ranks = merge_ranks(merges, byte_ids, tie_ranks)

    exceptions = [SPACE.encode(), *_missing(byte_ids)]
    if model.get("ignore_merges"):
        # A whole stretch of text that is a token has that id, even if the merges make others.
        exceptions += map(bytes, tokens.take(unreachable(tokens, ranks, characters)).views())
    junctions, none = Junctions.of(tokens, merges, True), (Texts.of([]), ids[:0])
    return WordEncoder(ranks, *none, characters, steps.pattern, junctions), exceptions


def _by_id(
    ids: Integers, data: NDArray[np.uint8], sizes: Integers, is_foreign: NDArray[np.bool_]
) -> tuple[Texts, Integers]:
    """Return each id's bytes, and the indices of the tokens with a foreign byte, which get none."""
    foreign = np.searchsorted(sizes.cumsum(), np.flatnonzero(is_foreign), side="right")
    starts, ends = np.zeros((2, ids.max() + 1), np.int64)
    starts[ids], ends[ids] = sizes.cumsum() - sizes, sizes.cumsum()
    ends[ids[foreign]] = starts[ids[foreign]]
    return Texts(data, starts, ends), foreign


def _missing(byte_ids: Integers) -> list[bytes]:
    return [bytes([byte]) for byte in UTF8_BYTES if byte_ids[byte] == NO_ID]


def _merges(model: dict[str, Any]) -> Integers:
    try:
        found: Integers = model["find_merges"]() if "find_merges" in model else merge_ids(model)
        return found
    except KeyError as error:
        raise NotByteBpe(f"a merge needs {error}, which is not in its vocabulary") from None
