"""The `report` stage."""

from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import Field

from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.report.summary import StageSummary, Summary, fold_digests, stage_of
from corpus_pipeline.stages.base import Job, Metrics, Result, Stage
from corpus_pipeline.stages.fields import Product, Ref, TextList


class Report(Stage):
    """Describe the run for people and for programs, after its checks.

    Writes `report.md` and `report.json`. They hold no times, versions or paths, so a rerun gives
    the same bytes.
    """

    gives = Product.FILES
    prints_names = True
    after_checks = True
    headline = ("stages",)

    kind: Literal["report"]
    inputs: Annotated[TextList | None, Ref(*Product)] = Field(
        None, description="The stages to describe. By default, every other stage."
    )

    def run(self, job: Job) -> Metrics:
        from corpus_pipeline.report.markdown import render_markdown

        results = {stage_of(reference): job.input(reference) for reference in self.inputs or ()}
        checks = [asdict(check) for check in job.checks]
        summary = Summary.of(job.run_name, checks, map(_summarize, results, results.values()))
        write_json(job.folder / "report.json", summary.to_json())
        write_text(job.folder / "report.md", render_markdown(summary))
        return {"stages": len(summary.stages)}


def _summarize(name: str, result: Result) -> StageSummary:
    inputs: dict[str, list[str]] = {}
    for setting, reference in result.stage.references():
        inputs.setdefault(setting, []).append(reference)
    sources = [source.digest for source in result.sources]
    return StageSummary(
        name=name,
        kind=result.stage.kind,
        gives=result.stage.gives.value,
        inputs=inputs,
        settings=result.settings,
        metrics=result.metrics,
        headline_globs=result.stage.headline,
        warnings=result.warnings,
        artifacts=dict(sorted(result.digests.items())),
        source_files=len(sources),
        source_digest=fold_digests(sources) if sources else None,
    )
