import re
from pathlib import Path

import pytest
import yaml

from tests.curation.tiny_model import model_bytes
from tests.support import ROOT

EXAMPLES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/quality.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_runs_and_keeps_good_text(run_stages, example):
    Path("pages.jsonl").write_text('{"text": "के के", "domain": "a.in", "url": "https://a.in"}')
    Path("blocked_domains.txt").write_text("b.in")
    Path("quality.bin").write_bytes(model_bytes(labels=["lq", "hq"]))
    Path("lid.bin").write_bytes(model_bytes(labels=["eng_Latn", "hin_Deva"]))
    stages = yaml.safe_load(example.replace("hub: cis-lmu/glotlid", "path: lid.bin"))["stages"]
    metrics = run_stages(stages).metrics
    for name in stages.keys() & {"good", "allowed", "long"}:
        assert metrics[name]["bytes"] > 0.5 * metrics[name]["input_bytes"]
    assert "long" not in stages or metrics["long"]["dropped"]
