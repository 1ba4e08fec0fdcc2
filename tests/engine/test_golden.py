"""A stage's output may change only together with its `output_revision`, or caches would lie.

After raising a revision, record the new digests: UPDATE_GOLDEN=1 pytest tests/engine/test_golden.py
"""

import json
import os
from contextlib import chdir

import pytest

import corpus_pipeline
from corpus_pipeline.config.loader import load_config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.files import write_json
from tests.engine.runs import EVERY_STAGE
from tests.stages.selecting import documents_of

GOLDEN = EVERY_STAGE.with_name("golden.json")
STAGES = load_config(EVERY_STAGE).stages


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("golden")):
        return corpus_pipeline.run(EVERY_STAGE)


def output_of(run, name):
    stage = STAGES[name]
    references = [f"{name}.{part}" for part in stage.parts] or [name]
    is_corpus = stage.output_type.label == "corpus"
    texts = [documents_of(run, reference) for reference in references if is_corpus]
    return digest_value([run.manifest["stages"][name]["artifacts"], texts])[:16]


@pytest.mark.library
@pytest.mark.parametrize("name", STAGES)
def test_output_changes_only_with_the_revision(run, name):
    inputs = [
        output_of(run, reference.partition(".")[0]) for _, reference in STAGES[name].references()
    ]
    sources = [source["digest"] for source in run.manifest["stages"][name]["inputs"]]
    given = digest_value([inputs, sources, run.manifest["stages"][name]["settings"]])[:16]
    now = {"revision": STAGES[name].output_revision, "input": given, "output": output_of(run, name)}
    golden = json.loads(GOLDEN.read_text())
    before = golden.get(name, {})
    if (before.get("revision"), before.get("input")) == (now["revision"], now["input"]):
        assert now == before, f"raise output_revision of {STAGES[name].kind}"
    elif os.environ.get("UPDATE_GOLDEN"):
        write_json(GOLDEN, golden | {name: now})
    else:
        pytest.fail("the revision or the input changed: record the digests with UPDATE_GOLDEN=1")
