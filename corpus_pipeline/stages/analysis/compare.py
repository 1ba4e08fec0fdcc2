"""The `compare` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import Ref, TextList
from corpus_pipeline.stages.outputs import CountsOutput, Metrics, Output

if TYPE_CHECKING:
    from corpus_pipeline.tokenizer.vocabulary import Vocabulary


class Compare(Stage):
    """Measure how far token distributions lie apart, in nats.

    For each ordered pair of inputs the metrics are `A.B.cross_entropy`, `A.B.kl`,
    `A.B.jensen_shannon` and `A.B.unseen_share`. For the first two, an id that A has and B lacks
    counts as half an occurrence in B. `differences.json` lists the tokens that differ most.
    """

    output_type = Output
    random = False
    prints_names = True
    headline = ("max_jensen_shannon",)
    main_files = reported_files = ("differences.json",)

    kind: Literal["compare"]
    inputs: Annotated[TextList, Ref(CountsOutput)] = Field(
        min_length=1, description="Two or more `count` stages over one vocabulary."
    )

    def metric_names(self) -> Iterator[str]:
        yield "max_jensen_shannon"
        yield from (f"{name}.entropy" for name in self.inputs)
        for a, b in permutations(self.inputs, 2):
            for key in ("cross_entropy", "kl", "jensen_shannon", "unseen_share"):
                yield f"{a}.{b}.{key}"

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if len(inputs) < 2:
            yield "inputs", "there is nothing to compare one count with. Name at least two."

    def run(self, job: Job) -> Output:
        import numpy as np

        from corpus_pipeline.metrics import distributions as measure

        outputs = {name: job.open(name, CountsOutput) for name in self.inputs}
        vocabulary = _shared_vocabulary(job, outputs)
        # Counts that were made with no tokenizer end at their highest id.
        size, longest = max((len(output.counts), name) for name, output in outputs.items())
        if vocabulary and size > vocabulary.size:
            raise InputError(
                f"'{longest}' holds id {size - 1}, but the others' vocabulary ends at "
                f"{vocabulary.size - 1}. Compare counts that one tokenizer made."
            )
        counts = {name: np.pad(o.counts, (0, size - len(o.counts))) for name, o in outputs.items()}
        metrics: Metrics = {f"{name}.entropy": measure.entropy(c) for name, c in counts.items()}
        distances = []
        for a, b in permutations(counts, 2):
            found = measure.divergence(counts[a], counts[b])
            metrics |= {f"{a}.{b}.{key}": value for key, value in found._asdict().items()}
            distances += [] if found.jensen_shannon is None else [found.jensen_shannon]
        pairs = [
            {"inputs": [a, b], "tokens": measure.differing_tokens(counts[a], counts[b], vocabulary)}
            for a, b in combinations(counts, 2)
        ]
        differences = {"smoothing": measure.SMOOTHING, "pairs": pairs}
        write_json(job.folder / "differences.json", differences)
        return Output({"max_jensen_shannon": max(distances, default=None), **metrics})


def _shared_vocabulary(job: Job, outputs: Mapping[str, CountsOutput]) -> Vocabulary | None:
    """Return the one vocabulary of all inputs that have a tokenizer."""
    known = [(name, output.tokenizer) for name, output in outputs.items() if output.tokenizer]
    if len(known) < len(outputs):
        job.warn("an input has no tokenizer, so nothing shows that the ids mean the same.")
    if not known:
        return None
    first_name, first = known[0]
    vocabulary, content = first.vocabulary(), first.file.read_bytes()
    for name, tokenizer in known[1:]:
        other = vocabulary if tokenizer.file.read_bytes() == content else tokenizer.vocabulary()
        if other.digest != vocabulary.digest:
            raise InputError(
                f"'{first_name}' and '{name}' count over different vocabularies "
                f"({vocabulary.size:,} and {other.size:,} tokens), so their ids do not mean "
                "the same. Count with one tokenizer; to compare tokenizers, use evaluate."
            )
    return vocabulary
