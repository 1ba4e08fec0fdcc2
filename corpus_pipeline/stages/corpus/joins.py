"""Running the steps of `curation.join` as tasks. Imported only when a stage runs.

A shard's hashes are kept for later runs. The join's own files go when the stage ends.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from typing import Literal, Self

from corpus_pipeline.corpus.shards import Corpus, Shard
from corpus_pipeline.curation import join
from corpus_pipeline.curation.join import Answers, Hashed, Join
from corpus_pipeline.files import read_json, write_json
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.corpus.base import WORD_LIBRARIES
from corpus_pipeline.stages.fields import CorpusRef
from corpus_pipeline.stages.outputs import Metrics, Output, Storage

Items = Literal["documents", "ngrams", "lines"]

_INDEX = "hashes.json"


def hash_shards(job: Job, corpus: Corpus, of: Items, ngram: int = 0) -> list[Hashed]:
    """Hash each shard whose text no run of this stage, with these settings, has hashed."""
    keys = [[of, shard.text_digest] for shard in corpus.shards]
    parts = job.map(_hasher(of, ngram), corpus.shards, corpus.shard_bytes, keys)
    return [Hashed(folder, items) for items, folder in parts]


def _hasher(of: Items, ngram: int) -> Callable[[Shard, Path], int]:
    """Import only the kernels that are needed, since each module of them takes milliseconds."""
    if of == "ngrams":
        from corpus_pipeline.curation.near_duplicates import save_signatures

        return partial(save_signatures, ngram)
    if of == "lines":
        from corpus_pipeline.curation.repeated_lines import save_lines

        return save_lines
    from corpus_pipeline.curation.exact_duplicates import save_fingerprints

    return save_fingerprints


def shared_hashes(job: Job, reference: str, of: Items, ngram: int = 0) -> list[Hashed]:
    """Like `hash_shards`, but shared with every stage that needs them, whatever its thresholds."""
    return job.derive(Hashes(input=reference, of=of, ngram=ngram, seed=0), HashesOutput).shards


@dataclass(frozen=True)
class HashesOutput(Output):
    label = "hashes"
    shards: list[Hashed]

    def save(self, storage: Storage) -> None:
        write_json(storage.data / _INDEX, [[s.folder.name, s.items] for s in self.shards])

    @classmethod
    def open(cls, storage: Storage, metrics: Metrics) -> Self:
        index = read_json(storage.data / _INDEX)
        return cls(metrics, [Hashed(storage.shards / name, items) for name, items in index])


class Hashes(Stage):
    """Hash each shard's documents, their n-grams or their lines."""

    output_type = HashesOutput
    output_revision = 5
    random = False

    kind: Literal["hashes"] = "hashes"
    input: CorpusRef
    of: Items
    ngram: int

    def libraries(self) -> tuple[str, ...]:
        return () if self.of == "documents" else WORD_LIBRARIES

    def run(self, job: Job) -> HashesOutput:
        return HashesOutput({}, hash_shards(job, job.corpus(self.input), self.of, self.ngram))


def run_join(job: Job, rule: Join, shards: Sequence[Hashed], corpus: Corpus) -> list[list[Answers]]:
    """Return the answers for each of the corpus's shards, which are the last of `shards`."""
    if not corpus.shards:
        return []
    *positions, items = accumulate((shard.items for shard in shards), initial=0)
    by_shard = list(map(partial(join.spans_of, rule), shards, positions))
    own = by_shard[-len(corpus.shards) :]
    spans, wanted = ([span for group in groups for span in group] for groups in (by_shard, own))
    partitions = join.count_partitions(items * rule.rows_per_item)

    def sizes(tasks: int) -> list[int]:
        return [corpus.bytes // tasks] * tasks

    scatter = partial(join.scatter, rule, partitions)
    scattered = [part.folder for part in job.map(scatter, spans, sizes(len(spans)))]
    edges = [*(span.position + span.start for span in wanted), items]
    search = partial(join.search, rule, scattered, edges)
    searched = [part.folder for part in job.map(search, range(partitions), sizes(partitions))]
    collect = partial(join.collect, rule, searched)
    parts = job.map(collect, list(enumerate(wanted)), sizes(len(wanted)))
    answers = iter([Answers(folder, digest) for digest, folder in parts])
    return [list(islice(answers, len(group))) for group in own]


def warn_of_repeats(job: Job, corpus: Corpus, effect: str) -> None:
    if copies := sum(shard.documents for shard in corpus.shards if shard.repeated):
        job.warn(
            f"when_short: repeat made {copies:,} of the input's documents, and {effect}. "
            "Move this stage before the mix or sample that repeats."
        )
