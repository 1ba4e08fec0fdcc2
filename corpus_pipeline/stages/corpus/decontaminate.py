"""The `decontaminate` stage."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.machine import available_memory
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.corpus.against import AgainstStage, NGramSize
from corpus_pipeline.stages.corpus.base import SIZE_METRICS
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import CorpusOutput
from corpus_pipeline.units import show_bytes

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

_ALL_FILE, _SUMMARY_FILE = "leaked_items.jsonl", "leaks.json"
_LISTED_ITEMS = 20
_MEMORY_PER_BYTE = 12  # of English test items, while their table is built
_ALWAYS_FITS = 4 << 20  # bytes of test items


class Decontaminate(AgainstStage):
    """Drop each document that quotes a test item: a document of the corpora in `against`.

    A document quotes an item if they share an n-gram. An item with fewer words than `ngram` must
    occur whole. One with under 8 words matches only a document with no other words, and a warning
    counts such items. Each row of `dropped.jsonl` names the first item found as its `match`.
    `leaked_items.jsonl` lists every item that was found, and `leaks.json` counts them for each
    corpus and quotes the worst.
    """

    output_revision = 4
    headline = ("documents", "bytes", "dropped", "leaked_items")
    metric_globs = f"{SIZE_METRICS} dropped.leak items short_items leaked_items"
    reported_files = (_SUMMARY_FILE,)

    kind: Literal["decontaminate"]
    against: Annotated[TextList, Ref(CorpusOutput)] = Field(
        min_length=1, description="The test sets or holdouts. Each of their documents is an item."
    )
    ngram: NGramSize = Field(13, description="The number of words in an n-gram.")

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        from corpus_pipeline.curation import leaked_items, leaks
        from corpus_pipeline.curation.catalog import Catalog

        items = Catalog(others := self.others(job))
        size = sum(shard.bytes for shard in items.shards)
        _check_memory(size)
        [(short, table)] = job.map(partial(leaks.save_table, self.ngram), [items.shards], [size])
        if short:
            job.warn(
                f"{short:,} of the {items.documents:,} items in against have under "
                f"{min(self.ngram, leaks.MIN_ITEM_WORDS)} words, so they are not searched for "
                "inside longer documents. To find short questions, also load each one joined to "
                "its answer, and name both corpora in against."
            )
        keys = [["scan", items.digest, shard.text_digest] for shard in corpus.shards]
        scan = partial(leaks.save_leaks, table, self.ngram)
        parts = job.map(scan, corpus.shards, corpus.shard_bytes, keys)
        scanned = [leaks.Scanned(part.folder) for part in parts]
        output = self.apply(job, corpus, [partial(leaks.drop_leaks, items, s) for s in scanned])

        leaked = leaked_items.find(table, zip(scanned, corpus.first_positions, strict=True))
        documents = Catalog({self.input: corpus})
        leaked_items.write_all(leaked, items, documents, job.folder / _ALL_FILE)
        quote = partial(leaked_items.quote, items, documents)
        [worst] = job.each(quote, [leaked.worst(_LISTED_ITEMS)], [1])
        corpora = leaked_items.count_by_corpus(leaked, others)
        write_json(job.folder / _SUMMARY_FILE, {"corpora": corpora, "worst": worst})
        metrics = {"dropped.leak": output.metrics["dropped"], "items": items.documents}
        metrics |= {"short_items": short, "leaked_items": len(leaked.items)}
        return CorpusOutput(output.metrics | metrics, output.parts)


def _check_memory(size: int) -> None:
    if size > _ALWAYS_FITS and size * _MEMORY_PER_BYTE > (free := available_memory()):
        raise InputError(
            f"against has {show_bytes(size)} of text, whose table needs about "
            f"{show_bytes(size * _MEMORY_PER_BYTE)} of memory, and {show_bytes(free)} is free. "
            "Check that it names the test sets and input the training text. For a large holdout, "
            "use near_dedup with against."
        )
