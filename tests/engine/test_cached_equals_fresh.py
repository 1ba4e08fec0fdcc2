"""Whatever happens to a project, a run from its cache writes what a run without one would.

For a longer search: EXAMPLES=100 pytest tests/engine/test_cached_equals_fresh.py
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

import yaml
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from corpus_pipeline.engine.cache import input_digests
from corpus_pipeline.stages.registry import KINDS
from tests.cli.in_process import invoke
from tests.engine import faults
from tests.engine.runs import EVERY_STAGE, artifacts, manifest_of, small_blocks
from tests.support import ROOT

TEXT = ROOT / "corpus_pipeline" / "builtin" / "text"
BLOCK_BYTES = 24_000
WORDS = {"in_file": "words.txt"}
PLUGINS = """
from pathlib import Path
from typing import Literal
from corpus_pipeline import DocumentAnnotator, DocumentFilter, DocumentRewriter

MARK = "!"

class Swap(DocumentRewriter):
    kind: Literal["swap"]
    rules: dict[str, str]

    def rewrite(self, document):
        text = document.text
        for old, new in self.rules.items():
            text = text.replace(old, new)
        return text + MARK

class Block(DocumentFilter):
    kind: Literal["block"]
    words: Path

    def keep(self, document):
        return self.words.read_text() not in document.text

class Ending(DocumentAnnotator):
    kind: Literal["ending"]
    characters: int

    def annotate(self, document):
        return {"ending": document.text[-self.characters :], "mark": MARK}
"""


def project_config():
    """Every kind of stage, with three plug-ins between the Hindi files and all that reads them."""
    config = yaml.safe_load(EVERY_STAGE.read_text())
    for name, path in config["vars"].items():
        config["vars"][name] = re.sub(r"^\.\.", str(EVERY_STAGE.parent.parent), path)
    config["vars"]["hindi"] = "data"
    config["stages"] |= {
        "files": config["stages"]["hindi"],
        "swapped": {"kind": "swap", "input": "files", "rules": {"क": "ख", "ख": "ग"}},
        "endings": {"kind": "ending", "input": "swapped", "characters": 2},
        "hindi": {"kind": "block", "input": "endings", "words": "words.txt"},
        "blocked": {"kind": "profile", "input": "hindi.dropped"},
        "listed": {"kind": "filter", "input": "endings", "where": {"ending": {"not": WORDS}}},
    }
    return config


STAGES = project_config()["stages"]
NUMBERS = [
    (name, setting)
    for name, stage in STAGES.items()
    for setting, value in stage.items()
    if re.fullmatch(r"[\d.]+(kB|k)?|True|False", str(value))
]
numbers = st.integers(0, 10**6)


def changed(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, str):
        return re.sub(r"\d+", lambda digits: str(int(digits[0]) + 1), value)
    return value + 1 if isinstance(value, int) else round(value * 0.9, 6)


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.context = ExitStack()
        folder = self.context.enter_context(tempfile.TemporaryDirectory())
        self.context.enter_context(chdir(folder))
        self.context.enter_context(small_blocks(BLOCK_BYTES))
        self.context.enter_context(patch.object(input_digests, "_SETTLED_NS", 0))
        Path("data").mkdir()
        self.spare = sorted((TEXT / "hindi").iterdir())
        for file in self.spare[:5]:
            shutil.copyfile(file, f"data/{file.name}")
        Path("data/large.txt").write_bytes(b"\n".join(map(Path.read_bytes, self.spare[5:11])))
        Path("plugins.py").write_text(PLUGINS)
        Path("words.txt").write_text("पानी")
        self.config, self.expected, self.runs = project_config(), {}, 0
        self.save()

    def teardown(self):
        self.context.close()

    def save(self):
        Path("c.yml").write_text(yaml.safe_dump(self.config, sort_keys=False))

    def file(self, number):
        files = sorted(Path("data").glob("*.txt"))
        return files[number % len(files)]

    def outcome(self, *options):
        self.runs += 1
        out = f"runs/{self.runs}"
        done = invoke("run", "c.yml", "--plugin", "plugins.py", "--out", out, "--quiet", *options)
        if done.returncode > 1:
            return {"error": done.stderr.splitlines()[-1].replace(out, "")}
        stages = manifest_of(out)["stages"]
        notes = {n: (stage["warnings"], stage.get("documents")) for n, stage in stages.items()}
        return {name: hash(data) for name, data in artifacts(out).items()} | notes

    @rule(number=numbers)
    def add_file(self, number):
        shutil.copyfile(
            self.spare[number % len(self.spare)], f"data/{'az'[number % 2]}{number}.txt"
        )

    @rule()
    def add_readme(self):
        Path("data/README.md").write_text(f"About this data, edition {self.runs}")

    @rule(number=numbers)
    def edit_file_and_keep_its_size_and_time(self, number):
        file = self.file(number)
        before, text = file.stat(), file.read_bytes()
        middle = number % len(text)
        file.write_bytes(text[:middle] + text[middle:].replace(b" ", b"-", 1))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    @rule(number=numbers)
    def append_to_file(self, number):
        with self.file(number).open("ab") as file:
            file.write(b"\n" + self.spare[number % len(self.spare)].read_bytes())

    @rule(number=numbers)
    def remove_file(self, number):
        if len(os.listdir("data")) > 4:
            self.file(number).unlink()

    @rule(number=numbers)
    def rename_file(self, number):
        self.file(number).rename(f"data/m{number}.txt")

    @rule(place=st.sampled_from(NUMBERS))
    def change_setting(self, place):
        stage, setting = self.config["stages"][place[0]], place[1]
        stage[setting] = changed(stage[setting])
        self.save()

    @rule(name=st.sampled_from(list(STAGES)), seed=st.integers(0, 2))
    def change_seed(self, name, seed):
        self.config["stages"][name]["seed"] = seed
        self.save()

    @rule()
    def reorder_rules(self):
        stage = self.config["stages"]["swapped"]
        stage["rules"] = dict(reversed(stage["rules"].items()))
        self.save()

    @rule(word=st.sampled_from(["पानी", "घर", "दिन"]))
    def change_plug_in_s_file(self, word):
        Path("words.txt").write_text(word)

    @rule(line=st.sampled_from(["# a comment", "MARK = '?'", "MARK = ''"]))
    def change_plug_in_code(self, line):
        with Path("plugins.py").open("a") as file:
            print(line, file=file)

    @rule(name=st.sampled_from(list(STAGES)))
    def force(self, name):
        assert self.outcome("--force", name) == self.fresh()

    @rule(name=st.sampled_from(list(STAGES)), change=st.integers(1, 30), number=numbers)
    def add_file_and_kill(self, name, change, number):
        self.add_file(number)
        arguments = [faults.__file__, name, str(change), "run", "c.yml", "--plugin", "plugins.py"]
        env = os.environ | {"BLOCK_BYTES": str(BLOCK_BYTES), "PYTHONPATH": str(ROOT)}
        subprocess.run([sys.executable, "-P", *arguments], env=env, capture_output=True)

    @rule(size=st.sampled_from(["0", "300kB", "1MB", "1GB"]))
    def gc(self, size):
        assert invoke("gc", "--max-size", size).returncode == 0

    def fresh(self):
        files = sorted([*Path("data").iterdir(), *Path().glob("*.*")])
        state = tuple((file, file.read_bytes()) for file in files)
        if state not in self.expected:
            self.expected[state] = self.outcome("--cache-dir", f"runs/cache{self.runs}")
        return self.expected[state]

    @invariant()
    def cached_equals_fresh(self):
        assert self.outcome() == self.fresh()


def test_every_kind_of_stage_takes_part():
    assert {stage["kind"] for stage in STAGES.values()} == {*KINDS, "swap", "block", "ending"}


def test_random_changes():
    examples = int(os.environ.get("EXAMPLES", 3))
    few = settings(max_examples=examples, stateful_step_count=6, phases=[Phase.generate])
    run_state_machine_as_test(Project, settings=few)


def test_the_search_would_notice_a_key_that_misses_something():
    project = Project()
    try:
        with patch("corpus_pipeline.stages.plugins.path_sources", lambda *arguments: []):
            assert "error" not in project.outcome()
            project.change_plug_in_s_file("घर")
            assert project.outcome() != project.fresh()
    finally:
        project.teardown()
