from pathlib import Path

from tests.curation.tiny_model import model_bytes
from tests.engine.key_cases import cases

# These change only fields, which test_annotate.py compares.
TESTED_ELSEWHERE = {("classify", name) for name in ("hub", "file", "revision", "field", "label")}
TESTED_ELSEWHERE |= {("annotate", "stop_words")}
INPUTS = {"measured": {"kind": "annotate", "input": "a"}}


def prepare():
    Path("model.bin").write_bytes(model_bytes())
    Path("copy.bin").write_bytes(model_bytes())


CASES = [
    *cases("annotate", {"input": "a"}, {"input": "b"}, same={"seed": 1}),
    *cases(
        "classify",
        {"input": "a", "path": "model.bin"},
        changes={"input": "b"},
        same={"path": "copy.bin", "seed": 1},
    ),
    *cases("profile", {"input": "measured"}, {"input": "a", "by": "stats.lines"}, {"seed": 1}),
]
