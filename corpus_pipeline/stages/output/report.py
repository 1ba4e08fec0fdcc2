"""The `report` stage."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from corpus_pipeline.files import read_json, write_json, write_text
from corpus_pipeline.metrics.ranking import Model
from corpus_pipeline.names import stage_of
from corpus_pipeline.report.comparison import Score, comparisons
from corpus_pipeline.report.lineage import training_corpus
from corpus_pipeline.report.summary import StageSummary, Summary
from corpus_pipeline.stages.base import Job, Result, SettingError, Stage
from corpus_pipeline.stages.fields import Count, Ref, TextList
from corpus_pipeline.stages.outputs import CountsOutput, FilesOutput, Output, TokenizerOutput
from corpus_pipeline.units import parse_amount

_SEARCHED_FOR_BOILERPLATE = 3  # training corpora

_Amount = Annotated[Count, BeforeValidator(lambda n: parse_amount(n) if isinstance(n, str) else n)]


class Report(Stage):
    """Describe the run for people and for programs, after its checks.

    Writes `report.html`, `report.md` and `report.json`. They hold no times, versions or paths, so
    a rerun writes the same bytes. Only the page quotes passages and tokens of the text.
    """

    output_type = FilesOutput
    random = False
    output_revision = 14
    prints_names = True
    after_checks = True
    metric_globs = "stages"
    headline = ("stages",)
    main_files = ("report.html",)

    kind: Literal["report"]
    inputs: Annotated[TextList | None, Ref(Output)] = Field(
        None, description="The stages to describe. By default, every other stage."
    )

    model_parameters: _Amount | None = Field(
        None,
        description="Of the model to be trained, embeddings aside, such as 124M or 7B. With "
        "`model_width`, tokenizers are ranked by compute: "
        "(parameters + vocabulary × width) × tokens.",
    )
    model_width: Count | None = Field(None, description="That model's hidden size, such as 4096.")
    quote_text: bool = Field(
        True,
        description="With `false`, `report.html` quotes no corpus text. `report.md` and "
        "`report.json` never do.",
    )

    @model_validator(mode="after")
    def _model_is_whole(self) -> Self:
        if self.model_parameters and not self.model_width:
            raise SettingError("model_parameters", "compute also needs model_width. Set it too.")
        if self.model_width and not self.model_parameters:
            raise SettingError("model_width", "compute also needs model_parameters. Set it too.")
        return self

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers", "regex", "unicodedata")

    def run(self, job: Job) -> FilesOutput:
        from corpus_pipeline.report.html import render_page
        from corpus_pipeline.report.markdown import render_markdown
        from corpus_pipeline.stages.output.borderline import add_borderline_documents

        stages = [_summarize(job.input(reference)) for reference in self.inputs or ()]
        parameters, width = self.model_parameters, self.model_width
        model = Model(parameters, width) if parameters and width else None
        summary = Summary.of(job.run_name, [asdict(check) for check in job.checks], stages, model)
        _add_profiles(job, summary)
        _add_boilerplate(job, summary)
        if self.quote_text:
            add_borderline_documents(job, summary)
        write_json(job.folder / "report.json", summary.to_json())
        write_text(job.folder / "report.md", render_markdown(summary))
        write_text(job.folder / "report.html", render_page(summary, quote_text=self.quote_text))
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


def _add_boilerplate(job: Job, summary: Summary) -> None:
    from corpus_pipeline.metrics.boilerplate import boilerplate_profile
    from corpus_pipeline.report.html import listed_tokenizers

    best: dict[str, StageSummary] = {}  # the best tokenizer of each training corpus
    for name in listed_tokenizers(summary, comparisons(summary)):
        if (stage := summary.stages.get(name)) and "curve" in stage.profile:
            best.setdefault(training_corpus(summary, stage), stage)
    for corpus, stage in list(best.items())[:_SEARCHED_FOR_BOILERPLATE]:
        if stage_of(corpus) in summary.returning("corpus"):
            file = job.open(stage.name, TokenizerOutput).file
            task = file, job.corpus(corpus), stage.profile["curve"]["vocab_size"][0]
            [stage.profile["boilerplate"]] = job.each(boilerplate_profile, [task], [1])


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
