"""The `compare` stage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.base import Job, Metrics, Stage
from corpus_pipeline.stages.fields import Product, Ref, TextList

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from corpus_pipeline.tokenizer.vocabulary import Vocabulary


class Compare(Stage):
    """Measure how far token distributions lie apart, in nats.

    For each ordered pair of inputs it gives `A.B.cross_entropy`, `A.B.kl`, `A.B.jensen_shannon`
    and `A.B.unseen_share`. For the first two, an id that A has and B lacks counts as half an
    occurrence in B. `differences.json` lists the tokens that differ most.
    """

    gives = Product.METRICS
    prints_names = True
    headline = ("max_jensen_shannon",)

    kind: Literal["compare"]
    inputs: Annotated[TextList, Ref(Product.COUNTS)] = Field(
        min_length=1, description="Two or more `count` stages over one vocabulary."
    )

    def conflicts(self, inputs: Mapping[str, Stage]) -> Iterator[tuple[str, str]]:
        if len(inputs) < 2:
            yield "inputs", "there is nothing to compare one count with. Name at least two."

    def run(self, job: Job) -> Metrics:
        import numpy as np

        from corpus_pipeline.metrics import distributions as measure

        vocabulary = self._vocabulary(job)
        counts = _aligned(
            {name: np.load(job.input(name).folder / measure.COUNTS_FILE) for name in self.inputs},
            vocabulary,
        )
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
        return {"max_jensen_shannon": max(distances, default=None), **metrics}

    def _vocabulary(self, job: Job) -> Vocabulary | None:
        """The one vocabulary of all inputs that have a tokenizer."""
        from corpus_pipeline.tokenizer.vocabulary import Vocabulary

        files = {name: job.input(name).data / "tokenizer.json" for name in self.inputs}
        known = [name for name, file in files.items() if file.exists()]
        if len(known) < len(files):
            job.warn("an input has no tokenizer, so nothing shows that the ids mean the same.")
        if not known:
            return None
        vocabulary, content = Vocabulary.read(files[known[0]]), files[known[0]].read_bytes()
        for name in known[1:]:
            if files[name].read_bytes() == content:
                continue
            if (other := Vocabulary.read(files[name])).digest != vocabulary.digest:
                raise InputError(
                    f"'{known[0]}' and '{name}' count over different vocabularies "
                    f"({vocabulary.size:,} and {other.size:,} tokens), so their ids do not mean "
                    "the same. Count with one tokenizer; to compare tokenizers, use evaluate."
                )
        return vocabulary


def _aligned(
    counts: Mapping[str, NDArray[np.int64]], vocabulary: Vocabulary | None
) -> dict[str, NDArray[np.int64]]:
    """Counts that were made with no tokenizer end at their highest id."""
    import numpy as np

    longest = max(counts, key=lambda name: len(counts[name]))
    size = len(counts[longest])
    if vocabulary and size > vocabulary.size:
        raise InputError(
            f"'{longest}' holds id {size - 1}, but the others' vocabulary ends at "
            f"{vocabulary.size - 1}. Compare counts that one tokenizer made."
        )
    return {name: np.pad(each, (0, size - len(each))) for name, each in counts.items()}
