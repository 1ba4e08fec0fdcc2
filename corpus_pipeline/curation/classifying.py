"""Running a fastText model in a worker process, since the library holds the GIL.

Workers import this module, so it imports little.
"""

from functools import lru_cache
from typing import Any

LABEL_PREFIX = "__label__"

Prediction = tuple[str, float] | None


def predict(path: str, label: str | None, documents: list[bytes]) -> list[Prediction]:
    """Return each document's best label, or `label`, with its probability. A blank one has none."""
    # The binding takes bytes. Its wrapper does not, and in some builds fails under NumPy 2.
    run = _model(path).f.predict
    predictions: list[Prediction] = []
    for document in documents:
        # fastText would stop at the first line feed, or at its own name for one.
        line = document.replace(b"\n", b" ").replace(b"</s>", b" ") + b"\n"
        is_blank = line.decode().replace("\0", " ").isspace()
        found = [] if is_blank else run(line, -1 if label else 1, 0.0, "replace")
        if not found:
            predictions.append(None)
            continue
        # Under a hierarchical softmax, unlikely labels are left out.
        score, name = next((p for p in found if p[1] == label), (0.0, label)) if label else found[0]
        predictions.append((name, min(score, 1.0)))  # it adds 0.00001
    return predictions


@lru_cache(maxsize=2)  # one for language and one for quality may take turns
def _model(path: str) -> Any:
    import fasttext

    return fasttext.load_model(path)
