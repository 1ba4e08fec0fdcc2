import json
import re

import jsonschema
import pytest
import yaml

import corpus_pipeline
from corpus_pipeline.config.loader import load_config
from corpus_pipeline.config.schema import config_schema
from tests.support import ROOT
from tools.write_reference import generated_files

CONFIGS = {path.stem: path for path in sorted((ROOT / "configs").glob("*.yml"))}
OFFLINE = [name for name, path in CONFIGS.items() if "Needs the network" not in path.read_text()]


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_is_valid_for_us_and_for_editors(name):
    text = CONFIGS[name].read_text()
    assert load_config(CONFIGS[name]).name == name
    assert text.startswith("# yaml-language-server: $schema=schema.json\n")
    jsonschema.validate(yaml.safe_load(text), config_schema())


@pytest.mark.parametrize("name", OFFLINE)
def test_every_offline_config_runs_and_passes_its_checks(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert corpus_pipeline.run(CONFIGS[name]).passed


@pytest.mark.parametrize(
    "settings", [{"bytes": "lots"}, {"bytes": 1, "byte": 1}, {"bytes": 1, "when_short": "x"}]
)
def test_the_schema_finds_mistakes(settings):
    config = {"stages": {"a": {"kind": "sample", "input": "b", **settings}}}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(config, json.loads((ROOT / "configs" / "schema.json").read_text()))


def test_generated_files_are_current():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make docs`"


def test_every_public_name_is_there():
    assert all(callable(getattr(corpus_pipeline, name)) for name in corpus_pipeline.__all__)


def test_every_link_in_the_docs_leads_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
