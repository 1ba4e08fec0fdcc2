"""Token counts as probability distributions, and how far two of them lie apart. All in nats."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import ConfigError, InputError, did_you_mean
from corpus_pipeline.files import load_array
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

Counts = NDArray[np.int64]
Shares = NDArray[np.float64]

COUNTS_FILE = "token_counts.npy"
TOP_TOKENS = 100
DIFFERING_TOKENS = 25
UNSEEN_COUNT = 0.5
SMOOTHING = (
    f"For cross_entropy and kl from A to B, an id that occurs in A and not in B counts as "
    f"{UNSEEN_COUNT} occurrences in B. Nothing else is smoothed."
)


class _Run(Protocol):
    @property
    def path(self) -> Path: ...


def token_probabilities(
    run: _Run | str | os.PathLike[str], stage: str | None = None, *, smoothing: float = 0.0
) -> NDArray[np.float64]:
    """Return the share of each id among the tokens that a `count` stage saw.

    `run` is a `Run` or the path of a run directory. `stage` may be left out if the run has only
    one `count` stage, or if the path is that stage's folder. `smoothing` is added to every id's
    count, so that above 0 no id has probability 0.
    """
    if not 0 <= smoothing < math.inf:
        raise ConfigError(f"smoothing is {smoothing}. Give 0 or a positive number, such as 1.")
    file = _counts_file(Path(run if isinstance(run, str | os.PathLike) else run.path), stage)
    counts: Shares = load_array(file) + float(smoothing)
    if not counts.any():
        raise InputError(f"{file}: no tokens were counted, so there are no probabilities.")
    return _shares(counts)


def _counts_file(folder: Path, stage: str | None) -> Path:
    if stage is None and (folder / COUNTS_FILE).is_file():
        return folder / COUNTS_FILE
    names = sorted(file.parent.name for file in folder.glob(f"*/{COUNTS_FILE}"))
    if not names:
        raise InputError(f"{folder}: this is not a run directory with a count stage.")
    if stage is None and len(names) > 1:
        raise ConfigError(f"{folder}: name one of its count stages: {', '.join(names)}.")
    if stage is not None and stage not in names:
        hint = did_you_mean(stage, names) or f" It has {', '.join(names)}."
        raise ConfigError(f"{folder}: no count stage is called '{stage}'.{hint}")
    return folder / (stage or names[0]) / COUNTS_FILE


def _shares(counts: Counts | Shares) -> Shares:
    return counts / float(counts.sum())


def _stable(value: float) -> float:
    """Round away the last bits of a logarithm, which differ between CPUs."""
    return round(float(value), 10) + 0.0


def _kl_terms(p: Shares, q: Shares) -> Shares:
    """Return each id's `p log(p / q)`, which is 0 where `p` is."""
    return p * np.log(np.divide(p, q, out=np.ones_like(p), where=p > 0))


def entropy(counts: Counts) -> float | None:
    if not counts.any():
        return None
    p = _shares(counts[counts > 0])
    return _stable(-(p * np.log(p)).sum())


class Divergence(NamedTuple):
    """How far one distribution lies from another. All are None when either has no tokens."""

    cross_entropy: float | None = None
    kl: float | None = None
    jensen_shannon: float | None = None
    unseen_share: float | None = None  # of the first's tokens, with ids that the second lacks


def divergence(first: Counts, second: Counts) -> Divergence:
    """Counts [3, 1] against [1, 1] give 0.693147, 0.130812 and 0.033822. See SMOOTHING."""
    if not (first.any() and second.any()):
        return Divergence()
    unseen = (first > 0) & (second == 0)
    p, q = _shares(first), _shares(second + UNSEEN_COUNT * unseen)
    return Divergence(
        cross_entropy=_stable(-(p[p > 0] * np.log(q[p > 0])).sum()),
        kl=_stable(_kl_terms(p, q).sum()),
        jensen_shannon=_stable(_jensen_shannon_terms(p, _shares(second)).sum()),
        unseen_share=int(first[unseen].sum()) / int(first.sum()),
    )


def _jensen_shannon_terms(p: Shares, q: Shares) -> Shares:
    return (_kl_terms(p, (p + q) / 2) + _kl_terms(q, (p + q) / 2)) / 2


def _largest(values: Counts | Shares, limit: int) -> list[int]:
    """Return the ids of the largest values above 0. A tie goes to the lowest id."""
    ids = np.flatnonzero(values > 0)
    return [int(i) for i in ids[np.argsort(-values[ids], kind="stable")[:limit]]]


def _named(token_id: int, vocabulary: Vocabulary | None) -> dict[str, Any]:
    return {"id": token_id, "token": vocabulary.show(token_id) if vocabulary else None}


def top_tokens(counts: Counts, vocabulary: Vocabulary | None) -> list[dict[str, Any]]:
    total = int(counts.sum())
    return [
        _named(i, vocabulary) | {"count": int(counts[i]), "share": int(counts[i]) / total}
        for i in _largest(counts, TOP_TOKENS)
    ]


def differing_tokens(
    first: Counts, second: Counts, vocabulary: Vocabulary | None
) -> list[dict[str, Any]]:
    """Return the tokens that add most to the Jensen-Shannon divergence."""
    if not (first.any() and second.any()):
        return []
    p, q = _shares(first), _shares(second)
    terms = _jensen_shannon_terms(p, q).round(12)
    return [
        _named(i, vocabulary)
        | {
            "counts": [int(first[i]), int(second[i])],
            "shares": [float(p[i]), float(q[i])],
            "jensen_shannon": float(terms[i]),
        }
        for i in _largest(terms, DIFFERING_TOKENS)
    ]
