import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import corpus_pipeline
from corpus_pipeline import ConfigError, PipelineError
from tests.cli.in_process import invoke
from tests.engine.runs import COMMAND, artifacts, computed, manifest_of, wait_until
from tests.stages.selecting import dropped_rows
from tests.support import EXAMPLES, install_plugin

HEAD = "import os, pydantic\nfrom typing import Callable, Literal\nfrom corpus_pipeline import *\n"
PLUGIN = ["--plugin", "my_stages.py"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES / "plugins", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run(**options):
    return corpus_pipeline.run("tidy.yml", plugins=["my_stages.py"], **options)


def run_own(base, body, settings=(), **load):
    """Run a plug-in of kind `own`, whose body starts on line 6 of its file."""
    Path("own.py").write_text(f'{HEAD}class Own({base}):\n    kind: Literal["own"]\n    {body}\n')
    stages = {
        "notes": {"kind": "load", "path": "notes.txt", "document_per": "line"} | load,
        "it": {"kind": "own", "input": "notes", **dict(settings)},
        "text": {"kind": "export", "input": "it", "format": "jsonl"},
    }
    return corpus_pipeline.run({"stages": stages}, plugins="own.py")


def exported(folder):
    return list(map(json.loads, (Path(folder) / "text/corpus.jsonl").read_text().splitlines()))


def test_the_example_filters_rewrites_and_accounts_for_every_document():
    done = run()
    texts = [row["text"] for row in exported(done.path)]
    assert len(texts) == 3 and texts[1] == "Call <number> to book the reading room."
    assert dropped_rows(done, "calm") == [("notes.txt", 2, "drop_shouting")]
    assert done.metrics["calm"]["dropped.drop_shouting"] == 1
    assert "drop_shouting" in (done.path / "report/report.md").read_text()
    assert done.manifest["stages"]["calm"]["plugin"]["file"] == str(Path.cwd() / "my_stages.py")
    assert artifacts(run(workers=1, cache_dir="other").path) == artifacts(done.path)


def test_its_source_settings_and_seed_are_keyed_but_not_its_place():
    run()
    assert computed(run().manifest) == []
    assert "calm" in computed(run(overrides={"stages.calm.max_share": 0.4}).manifest)
    assert "calm" in computed(run(overrides={"seed": 1}).manifest)
    Path("moved").mkdir()
    shutil.copy("my_stages.py", "moved")
    assert computed(corpus_pipeline.run("tidy.yml", plugins=["moved/my_stages.py"]).manifest) == []
    source = Path("my_stages.py")
    source.write_text(source.read_text().replace("<= self.max_share", "> self.max_share"))
    assert "input changed: my_stages.py" in invoke("plan", "tidy.yml", *PLUGIN).stdout
    assert exported(run().path) == [{"text": "BUY NOW AND SAVE, THIS WEEK ONLY"}]


def test_a_run_opens_without_its_plug_in_and_rerun_says_which_to_pass():
    assert invoke("run", "tidy.yml", *PLUGIN, "--out", "out").returncode == 0
    Path("my_stages.py").rename("kept.py")
    Path("my_stages.py").write_text("open('loaded', 'w')")
    for command in (["inspect"], ["verify"], ["diff", "out"]):
        assert invoke(*command, "out").returncode == 0
    assert "documents 3" in invoke("inspect", "out").stdout
    refused = invoke("rerun", "out")
    assert refused.returncode == 2 and f"--plugin {Path.cwd()}/my_stages.py" in refused.stderr
    assert "pass --plugin FILE.py" in invoke("run", "tidy.yml").stderr
    assert not Path("loaded").exists()
    Path("kept.py").rename("my_stages.py")
    assert invoke("rerun", "out", *PLUGIN).returncode == 0


def test_config_errors_are_located_and_the_schema_knows_it():
    config = Path("tidy.yml")
    config.write_text(config.read_text().replace("max_share: 0.3", "max_share: lots"))
    message = invoke("validate", "tidy.yml", *PLUGIN).stderr
    assert message.startswith("tidy.yml:4:56: stages.calm.max_share: expected a number")
    schema = json.loads(invoke("schema", *PLUGIN).stdout)
    assert "max_share" in schema["definitions"]["drop_shouting"]["properties"]


def test_an_installed_package_needs_no_flag_and_a_broken_one_is_a_warning(cli, tmp_path):
    env = install_plugin(tmp_path / "site", broken="nowhere_to_be_found")
    result = cli("run", "tidy.yml", "--out", "out", env=env)
    assert result.returncode == 0 and len(exported("out")) == 3
    assert "warning: the installed plug-in nowhere_to_be_found is not usable" in result.stderr
    assert manifest_of("out")["versions"]["my-stages"] == "1.2"
    assert "Install the package my-stages 1.2" in invoke("rerun", "out").stderr
    with (tmp_path / "site/my_installed_stages.py").open("a") as source:
        source.write("# edited\n")
    assert "input changed: my_installed_stages" in cli("plan", "tidy.yml", env=env).stdout


@pytest.mark.parametrize(
    ("base", "body", "message"),
    [
        (
            "DocumentFilter",
            "def keep(self, document): return 0 < 1 / ('Call' not in document.text)",
            r"notes.txt:3: own failed with ZeroDivisionError: .*own.py:6, in keep",
        ),
        ("DocumentRewriter", "def rewrite(self, d): pass", "notes.txt:1: .* not NoneType"),
        ("DocumentRewriter", r"def rewrite(self, d): return '\ud800'", "notes.txt:1: .*surrogate"),
        ("DocumentFilter", "def keep(self, d): return False, 'x'", ":1: own .* not tuple. Return"),
        ("DocumentFilter", "def keep(self, d): 'BUY' in d.text", ":1: own .* not NoneType"),
        ("DocumentFilter", "def keep(self, d): d.fields['a'] = 1", ":1: own .* cannot be changed"),
        ("DocumentFilter", "def keep(self, d): d.fields.update(a=1)", "own .* cannot be changed"),
        ("DocumentFilter", "def keep(self, d): return input() > ''", "own failed with EOFError"),
        ("DocumentFilter", "def keep(self, d): os.kill(os.getpid(), 40)", "ended with signal 40"),
        ("DocumentFilter", "def keep(self, d): os._exit(9)", "exit status 9, .* notes.txt:1 "),
    ],
)
def test_a_failure_names_the_document(base, body, message):
    with pytest.raises(PipelineError, match=message):
        run_own(base, body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def keeps(self, d): pass", "Own must define keep(self, document)"),
        ("def keep(self, d): pass\n    random: bool = False", "uses the name 'random'"),
        ("def keep(self, d): pass\n    def process(self): pass", "uses the name 'process'"),
        ("def keep(self, d): pass\n    kind: Literal['load']", "taken by a built-in stage"),
        ("kind: str", "it defines no stage"),
        ("def keep(self d)", "SyntaxError"),
        (
            "def keep(self, d): pass\n    def model_post_init(self, context): {}['x']",
            "stages.it: the plug-in's validation failed with KeyError",
        ),
        ("import my_stages", "For several modules, install a package"),
        ("import missing_module", "own.py:6, in Own"),
    ],
)
@pytest.mark.filterwarnings("ignore:Field name")
def test_a_wrong_plug_in_is_a_config_error(body, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        run_own("DocumentFilter", body)


def test_what_it_prints_stays_out_of_the_results(cli):
    source = Path("my_stages.py")
    noisy = source.read_text().replace("return sum(", "return print('per document') or sum(")
    source.write_text(noisy + "print('on import')\n")
    result = cli("run", "tidy.yml", *PLUGIN, "--json")
    assert json.loads(result.stdout)["passed"] and result.stderr.count("per document") == 4


def test_a_script_needs_no_main_guard():
    Path("script.py").write_text(
        "import corpus_pipeline\nprint('started')\n"
        "corpus_pipeline.run('tidy.yml', plugins=['my_stages.py'], workers=2)"
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "started\n"


def test_kept_fields_reach_it_with_none_where_one_is_missing():
    Path("a.jsonl").write_text('{"text": "a", "meta": {"score": 3}}\n{"text": "b"}\n')
    body = "def rewrite(self, document): return repr(document.fields)"
    done = run_own("DocumentRewriter", body, path="a.jsonl", keep_fields=["meta.score"])
    texts = [row["text"] for row in exported(done.path)]
    assert texts == ["{'meta.score': 3}", "{'meta.score': None}"]


def test_settings_of_any_type_are_keyed_and_reach_the_workers_as_validators_left_them():
    body = """words: set[str] = pydantic.Field(alias="banned")
    salt: pydantic.SecretStr
    hidden: str = pydantic.Field(exclude=True)
    change: Callable = str.lower
    _sorted: list = []
    @pydantic.model_validator(mode="after")
    def prepare(self):
        self._sorted = sorted(self.words)
        return self
    def rewrite(self, document):
        return self.change("".join([*self._sorted, self.salt.get_secret_value(), self.hidden]))"""
    settings = {"banned": list("DCBA"), "salt": "E", "hidden": "F"}
    for change, text in (({}, "abcdef"), ({"salt": "X"}, "abcdxf"), ({"hidden": "Y"}, "abcdey")):
        done = run_own("DocumentRewriter", body, settings | change)
        assert exported(done.path)[0]["text"] == text
    recorded = done.manifest["stages"]["it"]["settings"]
    assert recorded["words"] == list("DCBA") and len(recorded["salt"]) == 64


def test_numpy_s_bool_is_a_bool():
    body = "def keep(self, d): import numpy; return numpy.array(list(d.text)).size > numpy.int8(33)"
    assert 0 < run_own("DocumentFilter", body).metrics["it"]["documents"] < 4


def test_the_order_of_a_mapping_is_in_the_key():
    body = """rules: dict[str, str]
    def rewrite(self, document): return "".join(self.rules)"""
    for rules in ({"a": "b", "b": "c"}, {"b": "c", "a": "b"}):
        done = run_own("DocumentRewriter", body, {"rules": rules})
        assert exported(done.path)[0]["text"] == "".join(rules)


def write_own(body, settings, variables="{}"):
    """Write a rewriter, and a config for it in a folder of its own."""
    Path("sub").mkdir(exist_ok=True)
    head = f"from pathlib import Path\n{HEAD}class Own(DocumentRewriter):\n"
    Path("own.py").write_text(f'{head}    kind: Literal["own"]\n    {body}\n')
    Path("sub/c.yml").write_text(
        f"vars: {variables}\nstages:\n  notes: {{kind: load, path: ../notes.txt}}\n"
        f"  it: {{kind: own, input: notes, {settings}}}\n"
        "  text: {kind: export, input: it, format: jsonl}\n  report: {kind: report}\n"
    )
    return ["sub/c.yml", "--plugin", "own.py"]


@pytest.mark.parametrize(
    ("field", "written", "file"),
    [
        ("Path", "words: w/a.txt", "self.words"),
        ("Path = Path('w/a.txt')", "", "self.words"),
        ("pydantic.FilePath | None = pydantic.Field(None, alias='f')", "f: w/a.txt", "self.words"),
        ("Path", "words: w", "self.words / 'a.txt'"),
        ("list[Path]", "words: [c.yml, w/a.txt]", "self.words[1]"),
        ("dict[str, Path]", "words: {hi: w/a.txt}", "self.words['hi']"),
    ],
)
def test_a_path_is_relative_to_the_config_and_its_content_is_keyed(field, written, file):
    arguments = write_own(
        f"words: {field}\n    def rewrite(self, d): return ({file}).read_text()", written
    )
    Path("sub/w").mkdir()
    for text in ("one", "two"):
        Path("sub/w/a.txt").write_text(text)
        assert invoke("run", *arguments, "--out", text).returncode == 0
        assert exported(text) == [{"text": text}]
    listed = manifest_of("two")["stages"]["it"]["inputs"][-1]
    assert listed["location"] == str(Path("sub/w/a.txt").absolute())
    assert invoke("rerun", "two", *arguments[1:]).returncode == 0
    shutil.rmtree("sub/w")
    failed = invoke("run", *arguments)
    assert failed.returncode > 1 and "notes: " not in failed.stderr  # before any stage


@pytest.mark.parametrize(
    ("field", "written"), [("tuple[int, Path]", "[1, a]"), ("dict[Path, int]", "{a: 1}")]
)
def test_a_relative_path_that_cannot_follow_the_config_is_refused(field, written):
    arguments = write_own(f"pair: {field}\n    def rewrite(self, d): pass", f"pair: {written}")
    assert "pair holds the relative path a" in invoke("validate", *arguments).stderr


def test_a_file_that_changes_under_a_plug_in_is_an_error():
    body = "words: Path\n    def rewrite(self, d): self.words.write_text('new'); return ''"
    arguments = write_own(body, "words: a.txt")
    Path("sub/a.txt").write_text("old")
    assert "a.txt: the file changed while it was being read" in invoke("run", *arguments).stderr


@pytest.mark.parametrize(
    ("field", "written", "variables", "override"),
    [
        ("pydantic.SecretStr", "key: hunter2", "{}", "stages.it.key=hunter2"),
        ("pydantic.SecretStr", "key: '${k}'", "{k: hunter2}", "vars.k=hunter2"),
        ("pydantic.SecretStr", "key: '${k}2'", "{k: hunter}", "stages.it.key=hunter2"),
        ("list[pydantic.SecretBytes]", "key: [hunter2]", "{}", "stages.it.key=[hunter2]"),
    ],
)
def test_a_secret_is_in_no_file_and_rerun_asks_for_it(field, written, variables, override):
    body = f"""key: {field}
    fail: bool = False
    def rewrite(self, document):
        secret = (self.key[0] if isinstance(self.key, list) else self.key).get_secret_value()
        assert not self.fail, secret
        return str(len(secret))"""
    arguments = write_own(body, written, variables)
    assert invoke("run", *arguments, "--out", "runs/out").returncode == 0
    failed = invoke("run", *arguments, "--set", "stages.it.fail=true")
    assert failed.returncode == 3 and "hunter" not in failed.stderr
    asked = invoke("rerun", "runs/out", *arguments[1:])
    assert asked.returncode == 2 and f"--set {override.partition('=')[0]}=VALUE" in asked.stderr
    assert invoke("rerun", "runs/out", *arguments[1:], "--set", override).returncode == 0
    files = [path for path in Path("runs").rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter" in path.read_bytes()] == []


def test_killing_a_run_ends_a_worker_that_holds_the_gil_and_what_it_started():
    body = """def rewrite(self, document):
        import re, subprocess
        child = subprocess.Popen(["sleep", "60"])
        Path("pids").write_text(f"{os.getpid()} {child.pid}\\n")
        re.match("(a|aa)+$", "a" * 99 + "!")"""
    driver = subprocess.Popen([*COMMAND, "run", *write_own(body, "")])
    wait_until(lambda: Path("pids").exists() and Path("pids").read_text().endswith("\n"))
    workers = [psutil.Process(int(pid)) for pid in Path("pids").read_text().split()]
    driver.kill()
    driver.wait()

    def ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        wait_until(lambda: all(map(ended, workers)), 10)
    finally:
        for process in workers:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_worker_of_an_earlier_run_never_answers_from_what_it_had_loaded():
    body = """words: Path
    def rewrite(self, d): return read(self.words)
import functools
read = functools.cache(Path.read_text)"""
    config, _, plugin = write_own(body, "words: a.txt")
    for text in ("one", "two"):
        Path("sub/a.txt").write_text(text)
        assert exported(corpus_pipeline.run(config, plugins=plugin).path) == [{"text": text}]


def test_the_keys_of_a_mapping_of_paths_and_an_aliased_list_are_keyed():
    body = """files: dict[str, Path]
    words: list[str] = pydantic.Field(validation_alias="w")
    def rewrite(self, d): return "".join([*self.files, *self.words])"""
    for key, word in ("ax", "bx", "by"):
        arguments = write_own(body, f"files: {{{key}: ../notes.txt}}, w: [{word}]")
        assert invoke("run", *arguments, "--out", key + word).returncode == 0
        assert exported(key + word) == [{"text": key + word}]


@pytest.mark.parametrize("older", [False, True])
def test_rerun_fails_on_other_code_that_keeps_every_size(older):
    arguments = write_own("def rewrite(self, d): return d.text.lower()", "")
    invoke("run", *arguments, "--only", "it", "--out", "out")
    if older:
        manifest = manifest_of("out")
        manifest["versions"]["corpus-pipeline"] = "0.0.1"
        Path("out/manifest.json").write_text(json.dumps(manifest))
    shutil.copy("own.py", "same.py")
    Path("other.py").write_text(Path("own.py").read_text().replace("lower", "upper"))
    assert invoke("rerun", "out", "--plugin", "same.py").returncode == 0
    assert invoke("rerun", "out", "--plugin", "other.py").returncode == 1


def test_a_secret_that_is_escaped_or_overridden_is_in_no_file():
    body = """key: pydantic.SecretStr
    def rewrite(self, d): raise ValueError(self.key.get_secret_value().encode())"""
    arguments = write_own(body, "key: '${k}'", "{k: hunter1}")
    failed = invoke("run", *arguments, "--set", "stages.it.key=hunter\\é\n")
    assert "ValueError: b'<secret>'" in failed.stderr
    files = [path for path in Path("runs").rglob("*") if path.is_file()]
    assert [path for path in files if b"hunter" in path.read_bytes()] == []
