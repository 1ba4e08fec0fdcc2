"""The `near_dedup` stage."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job
from corpus_pipeline.stages.corpus.against import AgainstStage, NGramSize
from corpus_pipeline.stages.corpus.base import SIZE_METRICS
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import CorpusOutput

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus

_GROUPS_FILE = "duplicate_groups.json"
_LISTED_GROUPS = 10


class NearDedup(AgainstStage):
    """Drop each document that is nearly the same as an earlier one, dropped or not.

    Two documents' similarity is the Jaccard similarity of their word n-grams, as MinHash estimates
    it. Each row of `dropped.jsonl` names its `match`, and `duplicate_groups.json` has the largest
    groups. Signatures are cached for each shard, so another `similarity` hashes no text again.
    """

    output_revision = 2
    metric_globs = f"{SIZE_METRICS} dropped.near_duplicate groups"
    reported_files = (_GROUPS_FILE,)

    kind: Literal["near_dedup"]
    similarity: float = Field(
        0.8, ge=0.5, le=1, description="Drop a document at this similarity or more, from 0.5 to 1."
    )
    ngram: NGramSize = Field(5, description="The number of words in an n-gram.")
    against: Annotated[TextList | None, Ref(CorpusOutput)] = Field(
        None,
        description="Corpora whose documents count as earlier, such as a holdout or a better "
        "source. They are only read.",
    )

    def process(self, job: Job, corpus: Corpus) -> CorpusOutput:
        from corpus_pipeline.curation import near_duplicates as near
        from corpus_pipeline.curation.catalog import Catalog
        from corpus_pipeline.curation.duplicate_groups import describe_groups, largest_groups
        from corpus_pipeline.stages.corpus.joins import run_join, shared_hashes, warn_of_repeats

        warn_of_repeats(job, corpus, "this stage drops the copies again")
        corpora = self.others(job) | {self.input: corpus}
        hashed = [one for name in corpora for one in shared_hashes(job, name, "ngrams", self.ngram)]
        found = run_join(job, near.NearJoin(self.similarity, hashed), hashed, corpus)
        catalog = Catalog(corpora)
        edits = [partial(near.drop_near_duplicates, catalog, own) for own in found]
        output = self.apply(job, corpus, edits)
        groups, count = largest_groups(catalog, found, job.data / "groups", _LISTED_GROUPS)
        [described] = job.each(partial(describe_groups, catalog), [groups], [1])
        write_json(job.folder / _GROUPS_FILE, described)
        metrics = {"dropped.near_duplicate": output.metrics["dropped"], "groups": count}
        return CorpusOutput(output.metrics | metrics, output.parts)
