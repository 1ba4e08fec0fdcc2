"""The shares of some corpora under which each merge is no more frequent than the one before it.

Training always merges the most frequent pair, so on its own text the merges' frequencies fall along
a curve. If a language's merges stand above their neighbours, its share is too high. `_rough_fit`
alternates between the curve and the shares, and converges from any start. `_System` then refines
the shares in logarithms, where sampling noise biases them far less.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky_banded, solve_banded
from scipy.optimize import isotonic_regression, nnls

Floats = NDArray[np.float64]

# These were tuned on random mixtures of 5, 10 and 22 languages. The error is flat around them.
_ROUGH_ROUNDS, _FINE_ROUNDS = 40, 3
_MIN_VARIANCE, _MAX_VARIANCE = 3e-5, 1e3  # of the logarithm of a merge's frequency
_OUTLIER_VARIANCES = 30  # a merge whose squared error is so many variances has half its weight
_STEP = 0.5  # the logarithm of the curve wanders by about _STEP / t at merge t
_CEILING = 2  # how far above the curve's end a pair that was left unmerged may stand
_UNEXPLAINED = 3  # a merge that is so many times rarer than the curve is unexplained
_TINY = 1e-12


class Evidence(NamedTuple):
    """Frequencies are per byte, and the last axis is the candidates."""

    rates: Floats  # of each merge
    bytes: Floats
    top_unmerged: Floats  # the frequency of the commonest pair that these merges leave
    doubled: NDArray[np.bool_]  # merges of two equal tokens: training counts `aaa` twice, we once


class Fit(NamedTuple):
    evidence: Evidence
    shares: Floats
    curve: Floats

    @property
    def mixed(self) -> Floats:
        """Each merge's frequency in the mixture."""
        return self.evidence.rates @ self.shares + _TINY

    @property
    def errors(self) -> Floats:
        return np.log(self.mixed / self.curve)

    @property
    def variances(self) -> Floats:
        """Poisson noise plus a part of the squared error, which makes the loss Cauchy's.

        So merges that were added by hand, or learned from a missing source, have little weight.
        """
        rates, size = self.evidence.rates, self.evidence.bytes
        noise = (rates + 0.5 / size) / size @ self.shares**2 / self.mixed**2
        total = noise + _MIN_VARIANCE + self.errors**2 / _OUTLIER_VARIANCES + self.evidence.doubled
        return np.asarray(np.minimum(total, _MAX_VARIANCE))

    @property
    def unexplained(self) -> NDArray[np.bool_]:
        """The merges that are far too rare, even if each candidate missed a few by chance."""
        chance = 3 * (self.shares / self.evidence.bytes).sum()
        return np.asarray((self.mixed + chance) * _UNEXPLAINED < self.curve)

    def with_shares(self, shares: Floats) -> "Fit":
        """Normalise the shares, and fit the falling curve to the frequencies that they imply."""
        total = shares.sum()
        fit = Fit(self.evidence, shares / total, self.curve / total)
        logs = isotonic_regression(np.log(fit.mixed), weights=1 / fit.variances, increasing=False)
        return fit._replace(curve=np.exp(logs.x))

    def with_ceilings(self, rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Add a row and a slack column for each candidate: its top unmerged pair must be rare.

        Nothing else holds down a candidate on which hardly any merge fires.
        """
        top, ceiling = self.evidence.top_unmerged, _CEILING * self.curve[-1]
        now = np.maximum(top * self.shares, ceiling)
        weights = (0.01 + np.log(now / ceiling) ** 2 / _OUTLIER_VARIANCES) ** -0.5 / now
        weights = np.maximum(weights, 1 / ceiling)  # a pair far above the ceiling is no accident
        # The merges scatter more widely than their variances say, so their rows weigh too much.
        weights *= max(float(np.mean(self.errors**2 / self.variances)), 1.0) ** 0.5
        blocks = [[rows, np.zeros_like(rows)], [np.diag(top * weights), np.eye(len(top))]]
        return np.block(blocks), np.r_[targets, ceiling * weights]


def fit_shares(evidence: Evidence) -> Fit:
    fit = _rough_fit(evidence)
    for _ in range(_FINE_ROUNDS):
        fit = fit.with_shares(_System(fit).solve())
    return fit


def _rough_fit(evidence: Evidence) -> Fit:
    equal = np.full(len(evidence.bytes), 1 / len(evidence.bytes))
    fit = Fit(evidence, equal, evidence.rates @ equal + _TINY).with_shares(equal)
    for _ in range(_ROUGH_ROUNDS):
        weights = fit.variances**-0.5
        # Dividing by the larger of the two bounds the pull of a merge that is far off the curve.
        scales = weights / np.maximum(fit.curve, fit.mixed)
        rows = evidence.rates * scales[:, None]
        fit = fit.with_shares(_solve(*fit.with_ceilings(rows, fit.curve * scales)))
    return fit


def _solve(rows: Floats, targets: Floats) -> Floats:
    """Return the shares, without the slack variables."""
    norms = np.linalg.norm(rows, axis=0) + _TINY
    solution = nnls(rows / norms, targets, maxiter=100 * len(norms))[0] / norms
    return np.asarray(solution[: len(norms) // 2])


class _System:
    """One Gauss-Newton step of generalised least squares on the logarithms of the frequencies.

    The curve is a smooth trend plus a random walk. The differences between neighbouring merges then
    have a tridiagonal covariance, so whitening them takes linear time.
    """

    def __init__(self, fit: Fit) -> None:
        variances = np.where(fit.unexplained, _MAX_VARIANCE, fit.variances)
        ranks = np.cumsum(~fit.unexplained).clip(1)
        diagonal = variances[1:] + variances[:-1] + (_STEP / ranks[:-1]) ** 2
        self._factor = cholesky_banded([diagonal, -variances[1:]], lower=True)
        trend = self._whiten(np.log(ranks)[:, None] ** [1, 2])
        slopes = self._whiten(fit.evidence.rates / fit.mixed[:, None])
        # After the trend's two columns, QR leaves only what the trend cannot account for.
        basis, triangle = np.linalg.qr(np.c_[trend, slopes])
        self._basis, rows = basis[:, 2:], triangle[2:, 2:]
        targets = -self.project(np.log(fit.mixed))
        heavy = 1e4  # the weight of the row that makes the shares sum to 1
        self._rows, self._targets = fit.with_ceilings(
            np.vstack([rows, np.full(len(fit.shares), heavy)]), np.r_[targets, heavy]
        )

    def _whiten(self, logs: Floats) -> Floats:
        differences = np.diff(logs, axis=0)
        return np.asarray(solve_banded((1, 0), self._factor, differences, check_finite=False))

    def project(self, logs: Floats) -> Floats:
        """Reduce values for each merge to the few numbers that the shares depend on."""
        return np.asarray(self._basis.T @ self._whiten(logs))

    def solve(self, change: Floats | None = None) -> Floats:
        """Return the shares, after a projected change in the logarithms if one is given."""
        targets = self._targets.copy()
        if change is not None:
            targets[: len(change)] -= change
        shares = _solve(self._rows, targets)
        return np.asarray(shares / shares.sum())


def resampled_shares(fit: Fit, samples: Iterable[tuple[Floats, NDArray[np.int64]]]) -> Floats:
    """Return the shares in each resample, a row for each.

    A candidate's sample is how far each group of its documents (a row) moves each merge's
    frequency, and how often each resample (a row) draws each group. Where the merges scatter more
    widely than resampling accounts for, the candidates differ from the training text, and the
    resamples are spread in proportion.
    """
    system, mixed = _System(fit), fit.mixed
    changes, variances = [], np.full(len(mixed), _TINY)
    for share, (deviations, drawn) in zip(fit.shares, samples, strict=True):
        logs = deviations * (share / mixed)
        changes.append((drawn - 1) @ system.project(logs.T).T)
        variances += (logs**2).sum(axis=0)
    median_of_chi_squared = 0.455
    spread = max(np.median(fit.errors**2 / variances) / median_of_chi_squared, 1) ** 0.5
    moved = np.array([system.solve(change) for change in spread * np.sum(changes, axis=0)])
    return np.asarray((fit.shares + moved - system.solve()).clip(0, 1))
