"""What became of each document that went into a corpus stage."""

from typing import NamedTuple

from corpus_pipeline.errors import PipelineError
from corpus_pipeline.metrics.ranking import Figures


class Account(NamedTuple):
    """`documents_in + repeated` equals `documents_out` plus the sum of `left_out`."""

    documents_in: float
    repeated: float
    documents_out: float
    left_out: dict[str, float]  # by reason


def account(metrics: Figures) -> Account:
    """Read a stage's account from its metrics. Raises PipelineError if it does not balance."""
    out, repeated = metrics.get("documents") or 0, metrics.get("repeated") or 0
    reasons = {
        key.partition(".")[2]: count
        for key, count in metrics.items()
        if count and key.startswith(("dropped.", "left_out."))
        if f"{key.partition('.')[0]}.input_documents" not in metrics  # a mix's source of that name
    }
    lost = (metrics.get("dropped") or 0) + (metrics.get("left_out") or 0)
    documents_in = metrics.get("input_documents")
    if documents_in is None:  # a loader
        documents_in = out + lost
    if not documents_in + repeated - out == lost == sum(reasons.values()):
        raise PipelineError(
            f"the documents do not add up: {documents_in:,} went in and {repeated:,} were "
            f"repeated, but {out:,} came out, {lost:,} count as removed, and "
            f"{sum(reasons.values()):,} have a reason. This is a fault in corpus-pipeline, so "
            "please report it. Nothing of this stage was kept."
        )
    return Account(documents_in, repeated, out, reasons)
