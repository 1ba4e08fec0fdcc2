"""The `report` stage."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from corpus_pipeline.files import read_json, write_json, write_text
from corpus_pipeline.names import stage_of
from corpus_pipeline.report.summary import StageSummary, Summary, fold_digests
from corpus_pipeline.stages.base import Job, Result, Stage
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import (
    CorpusOutput,
    CountsOutput,
    FilesOutput,
    Output,
    TokenizerOutput,
)


class Report(Stage):
    """Describe the run for people and for programs, after its checks.

    Writes `report.html`, `report.md` and `report.json`. They hold no times, versions or paths, so
    a rerun gives the same bytes. The first two quote short passages of the measured text.
    """

    output_type = FilesOutput
    random = False
    prints_names = True
    after_checks = True
    headline = ("stages",)
    main_files = ("report.html",)

    kind: Literal["report"]
    inputs: Annotated[TextList | None, Ref(Output)] = Field(
        None, description="The stages to describe. By default, every other stage."
    )

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", "regex")

    def run(self, job: Job) -> FilesOutput:
        from corpus_pipeline.report.html import render_page
        from corpus_pipeline.report.markdown import render_markdown

        results = {stage_of(reference): job.input(reference) for reference in self.inputs or ()}
        checks = [asdict(check) for check in job.checks]
        summary = Summary.of(job.run_name, checks, map(_summarize, results, results.values()))
        write_json(job.folder / "report.json", summary.to_json())
        write_text(job.folder / "report.md", render_markdown(summary))
        stages = dict(summary.stages)
        for name, profile in _profiles(job, summary, results):
            stages[name] = replace(stages[name], profile={**stages[name].profile, **profile})
        write_text(job.folder / "report.html", render_page(replace(summary, stages=stages)))
        return FilesOutput({"stages": len(summary.stages)})


def _summarize(name: str, result: Result) -> StageSummary:
    inputs: dict[str, list[str]] = {}
    for setting, reference in result.stage.references():
        inputs.setdefault(setting, []).append(reference)
    sources = [source.digest for source in result.sources]
    return StageSummary(
        name=name,
        kind=result.stage.kind,
        gives=result.stage.output_type.label,
        inputs=inputs,
        settings=result.settings,
        metrics=result.metrics,
        headline_globs=result.stage.headline,
        warnings=result.warnings,
        artifacts=dict(sorted(result.digests.items())),
        source_files=len(sources),
        source_digest=fold_digests(sources) if sources else None,
        profile=_stored_profile(result),
    )


def _stored_profile(result: Result) -> dict[str, Any]:
    files = [result.storage.folder / name for name in result.stage.reported_files]
    stored = {file.stem: read_json(file) for file in files if file.exists()}
    return dict(stored.pop("profiles", {}), **stored)


def _profiles(
    job: Job, summary: Summary, results: dict[str, Result]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the page draws of each stage and no stage has stored; only as much as it shows."""
    from corpus_pipeline.metrics.profiles import length_profile, vocabulary_profile
    from corpus_pipeline.metrics.token_table import TokenTable
    from corpus_pipeline.report.comparison import comparisons
    from corpus_pipeline.report.html import vocabularies_to_list

    found = comparisons(summary)
    for name, stage in summary.stages.items():
        if stage.gives == CorpusOutput.label:
            yield name, {"lengths": {ref: length_profile(job.corpus(ref)) for ref in stage.outputs}}
    measured = {name for c in found for name in (c.tokenizers if c.stage else c.featured)}
    for name in set(vocabularies_to_list(summary, found)) - measured:
        table = TokenTable(job.open(name, TokenizerOutput).vocabulary())
        yield name, {"vocabularies": {name: vocabulary_profile(table, None)}}
    for counts in (comparison for comparison in found if not comparison.stage):
        for tokenizer in counts.featured:
            own = [score.stage for score in counts.scores.values() if score.tokenizer == tokenizer]
            yield from _count_profiles(job, summary, tokenizer, [results[name] for name in own])


def _count_profiles(
    job: Job, summary: Summary, tokenizer: str, results: list[Result]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For `count` stages of one tokenizer, what `evaluate` would have stored."""
    import numpy as np

    from corpus_pipeline.metrics.profiles import sample_corpus, usage_profile, vocabulary_profile
    from corpus_pipeline.metrics.token_table import TokenTable
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

    # A count keeps a copy of tokenizer.json, but not of a SentencePiece model beside it.
    described = (
        tokenizer in summary.stages and summary.stages[tokenizer].gives == TokenizerOutput.label
    )
    counted = {result.name: job.open(result.name, CountsOutput) for result in results}
    used = job.open(tokenizer, TokenizerOutput) if described else counted[results[0].name].tokenizer
    if used is None:
        yield from ((name, usage_profile(output.counts, None)) for name, output in counted.items())
        return
    table = TokenTable(open_encoder(used.file).vocabulary)
    total = np.zeros(table.vocabulary.size, np.int64)
    for result in results:
        total += (counts := counted[result.name].counts)
        yield result.name, usage_profile(counts, table)
        stage = summary.stages[result.name]
        if (source := stage.input("input")) in [flow.name for flow in summary.funnel]:
            match = stage.settings.get("special_tokens_in_text") == "match"
            encoder = open_encoder(used.file, match_special_tokens=match)
            yield result.name, {"sample": sample_corpus(encoder, job.corpus(str(source)))}
    yield results[0].name, {"vocabularies": {tokenizer: vocabulary_profile(table, total)}}
