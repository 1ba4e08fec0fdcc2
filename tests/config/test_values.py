import codecs

import pytest

from corpus_pipeline.config.loader import load_config
from tests.support import ROOT

LOAD = "stages:\n  a:\n    kind: load\n    path: x.txt\n"


@pytest.mark.parametrize("text", ["no", "on", "010", "1e3", "2026-01-01", "1:30", "true"])
def test_a_value_stays_text_where_text_is_expected(load, text):
    assert load(f"{LOAD}    text_field: {text}").stages["a"].text_field == [text]


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("1000000", 10**6),
        ("1_000_000", 10**6),
        ("1e9", 10**9),
        ("500MB", 5 * 10**8),
        ("1 GiB", 2**30),
        ("1.5kb", 1500),
        ("010", 10),
    ],
)
def test_sizes(load, text, size):
    assert load(f"{LOAD}    max_bytes: {text}").stages["a"].max_bytes == size


def test_name_and_seed_have_defaults_and_a_stage_may_set_its_own_seed(load):
    config = load(LOAD)
    assert (config.name, config.stages["a"].seed) == ("c", 0)
    config = load(f"name: n\nseed: 7\n{LOAD}  b: {{kind: sample, input: a, bytes: 1, seed: 9}}")
    assert (config.name, config.stages["a"].seed, config.stages["b"].seed) == ("n", 7, 9)


def test_vars_fill_text_lists_and_each_other(load, tmp_path):
    config = load("""
        vars:
          lang: hi
          files: ["${lang}/a.txt", /b.txt]
        stages:
          a:
            kind: load
            path: "${files}"
            text_field: $${lang}-${lang}-$5
    """)
    assert config.stages["a"].path == [str(tmp_path / "project/hi/a.txt"), "/b.txt"]
    assert config.stages["a"].text_field == ["${lang}-hi-$5"]


def test_a_path_is_relative_to_the_config_unless_it_starts_with_an_override(load, tmp_path):
    text = """
        vars: {folder: data, file: a.txt}
        stages:
          a: {kind: load, path: "${folder}/${file}"}
    """

    def path(*overrides):
        return load(text, *overrides).stages["a"].path[0].removeprefix(f"{tmp_path}/")

    assert path() == "project/data/a.txt"
    assert path("vars.file=b.txt") == "project/data/b.txt"
    assert path("vars.folder=mine") == "mine/a.txt"
    assert path("vars.folder=../project/../x") == f"{tmp_path.parent}/project/../x/a.txt"
    assert path("stages.a.path=*.txt") == "*.txt"
    assert path("stages.a.path=[one, two]") == "one"
    assert path("vars.folder=https://example.org") == "https://example.org/a.txt"


def test_an_override_may_be_text_that_yaml_would_refuse_or_may_unset(load):
    text = f"{LOAD}    max_bytes: 5\n  b: {{kind: clean, input: a, dedup: true}}"
    config = load(text, r"stages.b.keep_matches=[a-z]+: \s#", "stages.a.max_bytes=null")
    assert config.stages["b"].keep_matches == r"[a-z]+: \s#"
    assert config.stages["a"].max_bytes is None


def test_an_override_leaves_an_aliased_twin_alone(load):
    config = load("stages:\n  a: &x {kind: load, path: /p}\n  b: *x", "stages.b.path=/q")
    assert [stage.path for stage in config.stages.values()] == [["/p"], ["/q"]]


def test_merge_keys_share_settings(load):
    config = load("stages:\n  a: &x {kind: load, path: /p, max_bytes: 5}\n  b: {path: /q, <<: *x}")
    assert (config.stages["b"].path, config.stages["b"].max_bytes) == (["/q"], 5)


def test_python_mappings_and_overrides_take_python_values(tmp_path):
    stages = {"a": {"kind": "load", "path": "${p}", "max_bytes": "${n}", "shuffle_files": True}}
    config = load_config(
        {"vars": {"p": "x", "n": 1e6}, "stages": stages}, {"vars": {"p": tmp_path}}
    )
    stage = config.stages["a"]
    assert (stage.path, stage.max_bytes, stage.shuffle_files) == ([str(tmp_path)], 10**6, True)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.rstrip().encode(),
        lambda text: f"---\n{text}\n\n...\n".replace("\n", "  \n").encode(),
    ],
)
def test_a_config_saved_another_way_means_the_same(load, save):
    text = (ROOT / "configs" / "hindi_bpe.yml").read_text() + "# हिन्दी\n"
    clean, saved = load(text.encode()), load(save(text))
    assert (saved.stages, saved.checks) == (clean.stages, clean.checks)


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("meta.score.min", {"meta.score": {"min": "4", "max": None}}),
        ("meta.score.max", {"meta.score": {"min": "3", "max": "4"}}),
        ("meta.score", {"meta.score": ["4"]}),
        ('"meta.new"', {"meta.score": {"min": "3", "max": None}, "meta.new": ["4"]}),
    ],
)
def test_an_override_reaches_a_key_with_a_dot(load, key, expected):
    config = load(
        "stages:\n  a: {kind: load, path: a}\n"
        "  b: {kind: filter, input: a, where: {meta.score: {min: 3}}}",
        f"stages.b.where.{key}=4",
    )
    found = config.stages["b"].json_settings()["where"]
    assert found == expected
