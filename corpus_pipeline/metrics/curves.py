"""What a training's compression curve, `curve.json`, says about vocabulary size."""

from collections.abc import Mapping, Sequence

import numpy as np


def last_doubling(curve: Mapping[str, Sequence[float]]) -> float | None:
    """Return the share of tokens that the second half of the vocabulary saved."""
    sizes, tokens = curve["vocab_size"], curve["tokens"]
    if not sizes or sizes[-1] / 2 < sizes[0] or not tokens[-1]:
        return None
    return float(1 - tokens[-1] / np.interp(sizes[-1] / 2, sizes, tokens))
