"""A stage's output may change only together with its `output_revision`, or caches would lie.

After raising a revision, record the new digests: UPDATE_GOLDEN=1 pytest tests/engine/test_golden.py
"""

import json
import os
from contextlib import chdir
from functools import cache

import pytest

import corpus_pipeline
from corpus_pipeline.config.loader import load_config
from corpus_pipeline.engine.cache.digests import digest_value
from corpus_pipeline.files import write_json
from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.fields import Location
from corpus_pipeline.stages.outputs import CorpusOutput
from tests.engine.runs import EVERY_STAGE
from tests.stages.selecting import documents_of

GOLDEN = EVERY_STAGE.parent / "golden" / "digests.json"
CONFIGS = {path: load_config(path) for path in (EVERY_STAGE, GOLDEN.with_name("variants.yml"))}
CASES = [
    pytest.param(path, name, id=f"{path.stem}.{name}")
    for path, config in CONFIGS.items()
    for name in config.stages
]


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    @cache
    def run(path):
        with chdir(tmp_path_factory.mktemp("golden")):
            return corpus_pipeline.run(path)

    return run


def output_of(run, name, stage):
    is_corpus = stage.output_type is CorpusOutput
    references = [f"{name}.{part}" for part in stage.parts] or [name]
    texts = [documents_of(run, reference) for reference in references if is_corpus]
    return digest_value([run.manifest["stages"][name]["artifacts"], texts])[:16]


@pytest.mark.library
@pytest.mark.parametrize(("path", "name"), CASES)
def test_output_changes_only_with_the_revision(run_of, path, name):
    run, stages = run_of(path), CONFIGS[path].stages
    stage, inputs = stages[name], [stage_of(read) for _, read in stages[name].references()]
    given = [
        [output_of(run, earlier, stages[earlier]) for earlier in inputs],
        [source["digest"] for source in run.manifest["stages"][name]["inputs"]],
        # Only what the config says, so that a new setting is no reason to record again.
        stage.model_dump(mode="json", exclude_unset=True, exclude=set(stage.marked(Location))),
    ]
    now = {
        "revision": stage.output_revision,
        "input": digest_value(given)[:16],
        "output": output_of(run, name, stage),
    }
    golden = json.loads(GOLDEN.read_text())
    before = golden.get(label := f"{path.stem}.{name}", {})
    if (before.get("revision"), before.get("input")) == (now["revision"], now["input"]):
        assert now == before, f"raise output_revision of {stage.kind}"
    elif os.environ.get("UPDATE_GOLDEN"):
        write_json(GOLDEN, golden | {label: now})
    else:
        pytest.fail("the revision or the input changed: record the digests with UPDATE_GOLDEN=1")
