import textwrap

import pytest

from corpus_pipeline.config.loader import load_config
from corpus_pipeline.config.overrides import parse_overrides
from corpus_pipeline.errors import ConfigError


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load YAML as `project/c.yml`, from the folder above it. Further arguments are --set's."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "project").mkdir()

    def load(text, *overrides):
        content = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        (tmp_path / "project" / "c.yml").write_bytes(content)
        return load_config("project/c.yml", parse_overrides(overrides))

    return load


@pytest.fixture
def errors(load):
    """The lines of the error that a config gives, without the file's name."""

    def errors(text, *overrides):
        with pytest.raises(ConfigError) as caught:
            load(text, *overrides)
        return [line.removeprefix("project/c.yml:") for line in str(caught.value).split("\n")]

    return errors
