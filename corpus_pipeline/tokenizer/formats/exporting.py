"""Export a tokenizer for other tools. A format that would encode differently is refused."""

from pathlib import Path
from typing import NamedTuple

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.common import IdMap, Warn
from corpus_pipeline.tokenizer.formats import gpt2, pairs, tiktoken_ranks
from corpus_pipeline.tokenizer.post_processor import tokens_around
from corpus_pipeline.tokenizer.spec import all_ids

_WRITERS = {"tiktoken": tiktoken_ranks.write, "gpt2": gpt2.write, "pairs": pairs.write}


class Exported(NamedTuple):
    vocab_size: int
    renumbered: int


def export_tokenizer(file: Path, format: str, folder: Path, warn: Warn) -> Exported:
    bundle = Bundle.read(file)
    try:
        id_map = _write(bundle, format, folder, warn)
    except NotByteBpe as error:
        raise InputError(
            f"the {format} format cannot express this tokenizer: {error.reason}. "
            "Use its tokenizer.json as it is."
        ) from None
    if any(tokens_around(bundle.spec["post_processor"])):
        warn(f"the {format} format does not say which special tokens go around a document.")
    if renumbered := sum(old != new for old, new in id_map.items()):
        write_json(folder / "id_map.json", dict(sorted(id_map.items())))
        warn(
            f"the {format} format renumbers {renumbered:,} of {len(id_map):,} ids, so the export "
            "does not fit token files or models made with the original. id_map.json maps each "
            "old id to its new one."
        )
    return Exported(max(id_map.values()) + 1, renumbered)


def _write(bundle: Bundle, format: str, folder: Path, warn: Warn) -> IdMap:
    if format == "sentencepiece":
        from corpus_pipeline.tokenizer.formats import sentencepiece_export

        sentencepiece_export.write(bundle, folder, warn)
        return {i: i for i in all_ids(bundle.spec).values()}
    bpe = ByteBpe.of_spec(bundle.spec, bundle.config)
    _check_plain(bpe)
    return _WRITERS[format](bpe, folder, warn)


def _check_plain(bpe: ByteBpe) -> None:
    if bpe.pattern.earlier_steps:
        raise NotByteBpe("its pre-tokenizer is not a single pattern")
    if bpe.normalize:
        raise NotByteBpe(f"it normalises text to {bpe.normalize.upper()}")
    if ordinary := [entry["content"] for entry in bpe.added_tokens if not entry["special"]]:
        raise NotByteBpe(f"it matches {ordinary[0]!r} before it pre-tokenizes")
    ids = bpe.ordinary_ids()
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise NotByteBpe(f"{len(missing)} bytes have no token, such as {missing[0]:#04x}")
