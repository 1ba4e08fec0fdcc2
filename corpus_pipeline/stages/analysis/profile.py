"""The `profile` stage."""

from functools import partial
from typing import Literal

from pydantic import Field

from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.corpus.base import require_field
from corpus_pipeline.stages.fields import CorpusRef, Text
from corpus_pipeline.stages.outputs import Output

_PROFILE_FILE, _HISTOGRAMS_FILE = "profile.json", "histograms.json"


class Profile(Stage):
    """Describe a corpus by its fields: each one's quantiles, or its commonest values.

    Writes `profile.json` and `histograms.json`, and reads no text. The report draws each field,
    with the thresholds of any later `filter`: see [Filtering by quality](quality.md).
    """

    output_type = Output
    random = False
    metric_globs = "documents bytes fields"
    headline = ("documents", "bytes", "fields")
    main_files = (_PROFILE_FILE,)
    reported_files = (_PROFILE_FILE, _HISTOGRAMS_FILE)

    kind: Literal["profile"]
    input: CorpusRef
    by: Text | None = Field(
        None,
        description="Also describe the documents of each of this field's commonest 500 values.",
    )

    def reads_fields_alone(self) -> bool:
        return True

    def run(self, job: Job) -> Output:
        from corpus_pipeline.metrics import field_profiles as profiles

        corpus = job.corpus(self.input)
        by = self.by if corpus.documents else None  # a corpus with no documents has no fields
        if by:
            require_field("by", by, corpus)
        if corpus.documents and not corpus.has_fields:
            job.warn("the input has no fields to describe. Set keep_fields, or annotate it first.")
        schema, shards, sizes = corpus.field_schema(), corpus.shards, corpus.shard_bytes
        surveys = job.each(partial(profiles.survey_shard, schema, by), shards, sizes)
        profile = profiles.Profile(survey := profiles.merge_surveys(schema, by, surveys))
        for counts in job.each(partial(profiles.count_shard, survey), shards, sizes):
            profile.add(counts)
        write_json(job.folder / _PROFILE_FILE, profile.to_json())
        write_json(job.folder / _HISTOGRAMS_FILE, profile.histograms())
        return Output({"documents": corpus.documents, "bytes": corpus.bytes, "fields": len(schema)})
