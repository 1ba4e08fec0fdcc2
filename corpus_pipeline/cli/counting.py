"""The work of `corpus-pipeline count`, apart from its arguments because it is slow to import."""

import logging
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from corpus_pipeline.corpus.loading.streaming import Stream, Visit
from corpus_pipeline.corpus.loading.units import plan_pieces
from corpus_pipeline.corpus.sampling import draw
from corpus_pipeline.corpus.sources.files import ReadOptions, SourceFile
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.engine.display import progress_bar
from corpus_pipeline.engine.executors.local import ThreadExecutor
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.units import counted

log = logging.getLogger(__name__)


def count_files(
    files: Sequence[SourceFile],
    options: ReadOptions,
    encoder: Encoder,
    budget: int | None,
    seed: int,
) -> dict[str, float | None]:
    pieces = list(plan_pieces(files, options))
    stream = Stream(pieces, options, ThreadExecutor(), "pass --skip-bad-records")
    on_disk = sum(piece.size for piece in pieces) or None
    choose = None
    whole: dict[str, int] = {}
    if budget:
        with progress_bar("sample", on_disk) as advance:
            choose, whole = _sampler(stream, budget, seed, advance)

    def count(visit: Visit) -> tuple[int, int, int]:
        visit = choose(visit) if choose else visit
        tokens = encoder.count(visit.texts, visit.place).sum() if len(visit.texts) else 0
        return int(tokens), len(visit.texts), int(visit.texts.sizes.sum())

    with progress_bar("count", on_disk) as advance:
        totals = map(sum, zip((0, 0, 0), *stream.visit(count, advance), strict=True))
    tokens, documents, size = totals
    if dropped := stream.dropped.total():
        if not documents and not whole.get("input_documents"):
            raise InputError(f"{stream.first_drop}. Every record was dropped.")
        log.warning("dropped %s. The first is %s.", counted(dropped, "record"), stream.first_drop)
    return {
        "tokens": tokens,
        "documents": documents,
        "bytes": size,
        "bytes_per_token": size / tokens if tokens else None,
        **whole,
        "cut": stream.cuts,
        "dropped": dropped,
        **{f"dropped.{reason}": number for reason, number in sorted(stream.dropped.items())},
    }


def _sampler(
    stream: Stream, budget: int, seed: int, advance: Callable[[int], None]
) -> tuple[Callable[[Visit], Visit], dict[str, int]]:
    """A first pass learns the documents' sizes, and so which of them `sample` would draw."""
    seen = list(stream.visit(lambda v: (v.piece, v.texts.sizes.astype(np.uint32)), advance))
    counts = [0] * len(stream.pieces)
    for piece, sizes in seen:
        counts[piece] += len(sizes)
    firsts = [0, *accumulate(counts)]
    total = sum(int(sizes.sum()) for _, sizes in seen)
    if total < budget:
        log.warning("the text has only %s, so all of it is counted.", counted(total, "byte"))
    chosen = draw(lambda: (sizes.astype(np.int64) for _, sizes in seen), budget, seed)

    def choose(visit: Visit) -> Visit:
        which, limits = chosen.kept(firsts[visit.piece] + visit.first, visit.texts.sizes)
        texts = visit.texts.take(which)
        kept = texts.head_sizes(limits)
        remains = (kept > 0) | (texts.sizes == 0)
        heads = Texts(texts.data, texts.starts, texts.starts + kept).take(remains)
        return visit._replace(texts=heads, place=lambda i: visit.place(which[remains][i]))

    return choose, {"input_documents": firsts[-1], "input_bytes": total}
