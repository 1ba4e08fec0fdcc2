import pytest

from corpus_pipeline.config.loader import load_config
from corpus_pipeline.config.recording import recorded_text


@pytest.fixture
def reload(tmp_path):
    def reload(config, overrides=None):
        (tmp_path / "elsewhere").mkdir(exist_ok=True)
        (tmp_path / "elsewhere" / "config.yml").write_text(recorded_text(config))
        return load_config(tmp_path / "elsewhere" / "config.yml", overrides)

    return reload


def test_it_keeps_vars_so_that_moved_data_can_be_set(load, reload, tmp_path):
    config = load("vars: {data: ../hi}\nstages:\n  a:\n    kind: load\n    path: ${data}/*.txt")
    assert f"  data: {tmp_path}/hi\n" in recorded_text(config)
    assert "path: ${data}/*.txt\n" in recorded_text(config)
    assert (reload(config).name, reload(config).stages) == ("c", config.stages)
    assert reload(config, {"vars.data": "/moved"}).stages["a"].path == ["/moved/*.txt"]


@pytest.mark.parametrize(
    "settings",
    [
        "path: [a.txt, ./b.txt, 'builtin:hindi', ~/c]",
        "path: '${lang}.txt', text_field: '${lang}'",
        "path: '${list}'",
        "path: '${list}', exclude: '${list}'",
        "path: '${n}.txt', for_each: {n: [010, 'null']}",
        "path: '${p}', for_each: {one: {p: a.txt}, two: {p: /b.txt}}",
        "path: a, separator: \"\\n\\x85$${x} \", text_field: 'null', exclude: ['“a”', '~', '<<']",
    ],
)
@pytest.mark.parametrize("overrides", [(), ("vars.lang=mine", "vars.list=[c, d]")])
def test_it_means_the_same_from_another_folder(load, reload, settings, overrides):
    config = load(
        f"vars: {{lang: hi, list: [a, b]}}\nstages:\n  a: {{kind: load, {settings}}}\n"
        "  r: {kind: report}\nchecks: [{metric: a.bytes, min: 1, max: {metric: a.x, times: 0.5}}]",
        *overrides,
    )
    again = reload(config)
    assert (again.stages, again.checks) == (config.stages, config.checks)


@pytest.mark.parametrize(
    "path",
    [
        "https://me:secret@example.org/a.txt?token=secret",
        "${url}",
        "https://me:${token}@example.org/a.txt",
        "${host}/a.txt?token=${token}",
    ],
)
def test_it_holds_no_credentials(load, reload, path):
    used = "token: secret" if "${token}" in path else "url: https://me:secret@example.org/a.txt"
    config = load(
        f"vars:\n  host: https://example.org\n  {used}\n"
        f"stages:\n  a:\n    kind: load\n    path: {path}"
    )
    assert "secret" not in recorded_text(config)
    assert reload(config).stages["a"].path == ["https://example.org/a.txt"]


@pytest.mark.parametrize("written", ["'${regex}'", "'https://(a|b)@\\S+?x=1'"])
def test_a_regex_that_looks_like_a_url_is_kept_whole(load, reload, written):
    config = load(
        "vars: {regex: 'https://(a|b)@\\S+?x=1', unused: 'https://me:secret@example.org'}\n"
        "stages:\n  a: {kind: load, path: 'https://me:secret@example.org/a.txt'}\n"
        f"  b: {{kind: filter, input: a, drop_regex: {written}}}"
    )
    assert reload(config).stages["b"].drop_regex == r"https://(a|b)@\S+?x=1"
    assert "secret" not in recorded_text(config)
