"""What became of each document that went into a corpus stage."""

from typing import NamedTuple

from corpus_pipeline.metrics.ranking import Figures


class Account(NamedTuple):
    """`documents_in + repeated` always equals `documents_out` plus the sum of `left_out`."""

    documents_in: float
    repeated: float
    documents_out: float
    left_out: dict[str, float]  # by reason


def account(metrics: Figures) -> Account:
    """Balance a stage's metrics. Documents that it gives no reason for still count as left out."""
    out, repeated = metrics.get("documents") or 0, metrics.get("repeated") or 0
    reasons = {
        key.partition(".")[2]: count
        for key, count in metrics.items()
        if count and key.startswith(("dropped.", "left_out."))
    }
    explained = out + sum(reasons.values())
    documents_in = metrics.get("input_documents") or explained  # a loader has no input
    if (unexplained := documents_in + repeated - explained) > 0:
        reasons["no_reason_given"] = unexplained
    return Account(documents_in, repeated - min(unexplained, 0), out, reasons)
