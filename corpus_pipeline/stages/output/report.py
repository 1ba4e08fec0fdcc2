"""The `report` stage."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from corpus_pipeline.files import read_json, write_json, write_text
from corpus_pipeline.names import stage_of
from corpus_pipeline.report.comparison import Score, comparisons
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.stages.base import Job, Result, Stage
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import CountsOutput, FilesOutput, Output, TokenizerOutput


class Report(Stage):
    """Describe the run for people and for programs, after its checks.

    Writes `report.html`, `report.md` and `report.json`. They hold no times, versions or paths, so
    a rerun writes the same bytes. The first two quote short passages of the measured text.
    """

    output_type = FilesOutput
    random = False
    output_revision = 7
    prints_names = True
    after_checks = True
    metric_globs = "stages"
    headline = ("stages",)
    main_files = ("report.html",)

    kind: Literal["report"]
    inputs: Annotated[TextList | None, Ref(Output)] = Field(
        None, description="The stages to describe. By default, every other stage."
    )

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", "regex", "unicodedata")

    def run(self, job: Job) -> FilesOutput:
        from corpus_pipeline.report.html import render_page
        from corpus_pipeline.report.markdown import render_markdown

        stages = [_summarize(job.input(reference)) for reference in self.inputs or ()]
        summary = Summary.of(job.run_name, [asdict(check) for check in job.checks], stages)
        _add_profiles(job, summary)
        write_json(job.folder / "report.json", summary.to_json())
        write_text(job.folder / "report.md", render_markdown(summary))
        write_text(job.folder / "report.html", render_page(summary))
        return FilesOutput({"stages": len(summary.stages)})


def _summarize(result: Result) -> StageSummary:
    inputs: dict[str, list[str]] = {}
    for setting, reference in result.stage.references():
        inputs.setdefault(setting, []).append(reference)
    files = [result.storage.folder / name for name in result.stage.reported_files]
    stored = {file.stem: _read(file) for file in files if file.exists()}
    return StageSummary(
        name=result.name,
        kind=result.stage.kind,
        returns=result.stage.output_type.label,
        parts=result.stage.parts,
        origin=result.stage.origin(),
        inputs=inputs,
        settings=result.settings,
        metrics=result.metrics,
        headline_globs=result.stage.headline,
        warnings=result.warnings,
        artifacts=dict(sorted(result.digests.items())),
        source_digests=[source.digest for source in result.sources],
        profile=dict(stored.pop("profiles", {}), **stored),
    )


def _read(file: Path) -> Any:
    if file.suffix == ".jsonl":
        return [json.loads(line) for line in file.read_bytes().splitlines()]
    return read_json(file)


def _add_profiles(job: Job, summary: Summary) -> None:
    """Measure what the page draws and no stage has stored, but only as much as it shows."""
    from corpus_pipeline.metrics.profiles import length_profile, vocabulary_profile
    from corpus_pipeline.metrics.token_table import TokenTable
    from corpus_pipeline.report.html import listed_tokenizers

    for stage in summary.returning("corpus").values():
        stage.profile["lengths"] = {ref: length_profile(job.corpus(ref)) for ref in stage.outputs}
    found = comparisons(summary)
    for counts in (comparison for comparison in found if not comparison.stage):
        for name in counts.featured:
            own = [score for score in counts.scores.values() if score.tokenizer == name]
            _add_count_profiles(job, summary, own)
    unmeasured = set(listed_tokenizers(summary, found)) - set(summary.merged("vocabularies"))
    for name in unmeasured.intersection(summary.returning("tokenizer")):
        table = TokenTable(job.open(name, TokenizerOutput).vocabulary())
        summary.stages[name].profile["vocabularies"] = {name: vocabulary_profile(table, None)}


def _add_count_profiles(job: Job, summary: Summary, scores: Sequence[Score]) -> None:
    """Add to the counts of one tokenizer what `evaluate` would have stored."""
    import numpy as np

    from corpus_pipeline.metrics import profiles
    from corpus_pipeline.metrics.token_table import TokenTable
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

    name, outputs = scores[0].tokenizer, [job.open(s.stage.name, CountsOutput) for s in scores]
    # A count keeps a copy of tokenizer.json, but not of a SentencePiece model beside it.
    described = name in summary.returning("tokenizer")
    tokenizer = job.open(name, TokenizerOutput) if described else outputs[0].tokenizer
    table = TokenTable(open_encoder(tokenizer.file).vocabulary) if tokenizer else None
    for score, output in zip(scores, outputs, strict=True):
        score.stage.profile.update(profiles.usage_profile(output.counts, table))
        if tokenizer and stage_of(score.corpus) in summary.returning("corpus"):
            match = score.stage.settings.get("special_tokens_in_text") == "match"
            encoder = open_encoder(tokenizer.file, match_special_tokens=match)
            corpus = job.corpus(score.corpus)
            [passage] = job.each(profiles.find_passage, [(corpus, corpus)], [1])
            score.stage.profile["sample"] = profiles.passage_profile(encoder, passage)
    if table and name not in summary.merged("vocabularies"):
        total = np.sum([output.counts for output in outputs], axis=0)
        scores[0].stage.profile["vocabularies"] = {name: profiles.vocabulary_profile(table, total)}
