import pytest

from corpus_pipeline.config.yaml_text import MAX_CONFIG_BYTES

LOAD = "stages:\n  a:\n    kind: load\n    path: x.txt\n"


def test_all_mistakes_come_at_once_each_with_its_place_and_remedy(errors):
    assert errors("""
        stages:
          corpus:
            kind: load
            path: a.txt
            path: b.txt
            document_per: paragrph
          clipped:
            kind: truncate
            input: corpus
            max_byts: 5
          budget:
            kind: sample
            input: cliped
            bytes: lots
          other:
            kind: smaple
        check: []
    """) == [
        "5:5: 'path' is given twice, first on line 4. Remove or rename one.",
        "6:19: stages.corpus.document_per: expected 'file', 'line' or 'paragraph', but found "
        "'paragrph'. Did you mean 'paragraph'?",
        "10:5: stages.clipped: truncate has no setting 'max_byts'. Did you mean 'max_bytes'?",
        "13:12: stages.budget.input: no stage is called 'cliped'. Did you mean 'clipped'?",
        "14:12: stages.budget.bytes: 'lots' is not a size. Write it like 1000000, 1e9, 500MB or "
        "1 GiB.",
        "16:11: stages.other.kind: unknown stage kind 'smaple'. Did you mean 'sample'?",
        "17:1: unknown key 'check'. Did you mean 'checks'?",
    ]


@pytest.mark.parametrize(
    ("rest", "place", "words"),
    [
        ("    exclude: [${v}]", "5:16", 'needs quotes: "${name}"'),
        ("    exclude: [*.txt]", "5:16", 'needs quotes: "*.txt"'),
        ("    exclude: *.txt", "5:15", 'needs quotes: "*.txt"'),
        ("    exclude: *txt", "5:14", "Quote a value that starts with *"),
        ('    separator: "\\p{L}"', "5:16", "Use single quotes"),
        ('    separator: "open\n    format: text', "5:16", "Close the quotes"),
        ("\tformat: text", "5:1", "Indent with spaces"),
        ("    format:text\n    encoding: utf-8", "5:5", "a space after the colon"),
        ("    \xa0format: text", "5:5", "no-break space"),
        ("    separator: “--”", "5:16", "curly quotes"),
        ("    separator: [SEP]", "5:16", "put it in quotes"),
        ("    separator: !!python/name:os.system x", "5:16", "tags are not read"),
        ("    separator: ${nothing}", "5:16", "no var is called 'nothing'"),
        ("    separator: ${open", "5:16", "never closed"),
        ("    shuffle_files: maybe", "5:20", "expected true or false"),
        ("    max_bytes: 0", "5:16", "at least 1"),
        ("---\nname: b", "6:1", "one YAML document"),
        ("name: ../up", "5:7", "cannot name a run"),
        ("seed: one", "5:7", "whole number"),
        ("  ../b: {kind: report}", "5:3", "cannot name a stage"),
        ("  A: {kind: report}", "5:3", "clashes with 'a'"),
        ("  b:", "5:5", "indented settings"),
        ("  b: {input: a}", "5:3", "'kind' is missing"),
        ("  b: {kind: sample, input: a}", "5:3", "'bytes' is missing"),
        ("  b: {kind: truncate, input: a}", "5:3", "nothing is cut"),
        ("  b: {kind: split, input: a, holdout: 5}", "5:39", "a number below 1"),
        ("  b: {kind: sample, input: b, bytes: 1}", "5:3", "cycle: b → b"),
        ("  b: {kind: sample, input: a.train, bytes: 1}", "5:28", "'a' has one output"),
        ("  b: {kind: sample, input: data/hi.txt, bytes: 1}", "5:28", "a stage of its own"),
        ("  b: {kind: count, input: a, tokenizer: owner/name}", "5:41", "own: load_tokenizer"),
        ("  b: {kind: sample, input: [a, a], bytes: 1}", "5:28", "a mix stage joins"),
        ("  b: {kind: count, input: a, tokenizer: a}", "5:41", "returns corpus, but this setting"),
        ("  b: {kind: mix, weights: {a: 1, c: 1}}", "5:34", "no stage is called 'c'"),
        ("  b: {kind: mix, weights: {a: -1}}", "5:31", "at least 0"),
        ("  b: {kind: mix, weights: {a: 0}}", "5:3", "every weight is 0"),
        ("  b: {kind: clean, input: a, keep_matches: '('}", "5:44", "not a valid regex"),
        ("  b: {kind: load, path: 'builtin:hindy'}", "5:25", "Did you mean 'hindi'"),
        ("  b: {kind: load, path: x, for_each: {f: []}}", "5:38", "makes no members"),
        ("  b: {kind: load, path: x, for_each: {f: [a/b]}}", "5:38", "Name the members"),
        ("  b: {kind: load, path: x, for_each: {f: [1, 1]}}", "5:3", "clashes"),
        ("checks:\n  - {metric: b.bytes, min: 1}", "6:14", "no stage is called 'b'"),
        ("checks:\n  - {metric: bytes, min: 1}", "6:14", "expected STAGE.KEY"),
        ("checks:\n  - {metric: a.bytes}", "6:5", "needs 'min' or 'max'"),
        ("checks:\n  - {metric: a.bytes, min: nan}", "6:28", "expected a number"),
        ("checks:\n  - {metric: a.bytes, min: 2, max: 1}", "6:5", "could never pass"),
    ],
)
def test_a_mistake_gives_one_line_with_its_place(errors, rest, place, words):
    (line,) = errors(LOAD + rest)
    assert line.startswith(f"{place}: ")
    assert words in line


def test_a_split_and_a_family_must_be_named_in_full(errors):
    lines = errors("""
        stages:
          a: {kind: load, path: x, for_each: {n: [1, 2]}}
          parts: {kind: split, input: a, holdout: 0.5}
          b: {kind: sample, input: parts, bytes: 1}
    """)
    assert "'a' is a family, and one stage is needed here, such as 'a-1'" in lines[0]
    assert lines[1].endswith("say which output of 'parts': parts.train or parts.holdout.")


def test_a_family_s_mistake_is_told_once(errors):
    assert len(errors("stages:\n  a: {kind: load, for_each: {n: [1, 2, 3]}}")) == 1


def test_a_bad_value_from_a_var_or_an_override_says_where_it_came_from(errors):
    text = f"vars:\n  n: 5\n{LOAD}    max_bytes: ${{n}}"
    assert errors(text, "vars.n=x")[0].endswith("The value comes from --set vars.n.")
    assert errors(text, "vars.m=1") == [
        "--set vars.m: the config has no var called 'm'. It has: n."
    ]
    assert "no stage called 'b'" in errors(text, "stages.b.path=x")[0]
    assert "as in vars.n" in errors(text, "n=1")[0]
    assert "write KEY=VALUE" in errors(text, "vars.n")[0]
    assert errors(text, "stages.a.pth=x")[0].startswith("--set stages.a.pth: ")


def test_vars_may_not_form_a_circle(errors):
    text = f"vars:\n  a: ${{b}}\n  b: x${{a}}\n{LOAD}    separator: ${{a}}"
    assert errors(text)[0].endswith("circle: a → b → a.")


@pytest.mark.parametrize("text", ["", "# nothing\n", "[1]", "just text", "stages:\n", "name: a"])
def test_a_file_that_is_no_config(errors, text):
    (line,) = errors(text)
    assert line.startswith("1:1: ")
    assert "stages" in line


def test_a_legacy_encoding_is_named_and_not_guessed(errors):
    assert errors(f"{LOAD}# café x\n".encode("cp1252")) == [
        "5:6: the file is not UTF-8. Save it as UTF-8."
    ]


def test_a_message_holds_no_credentials(errors):
    (line,) = errors(f"{LOAD}    max_bytes: https://me:secret@example.org/a?token=secret")
    assert "secret" not in line


def doubling(first, step):
    lines = [f"  v0: {first}", *(f"  v{i + 1}: {step(i)}" for i in range(30))]
    return "vars:\n" + "\n".join(lines) + f"\n{LOAD}    exclude: ${{v30}}"


TEN = list(range(10))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LOAD + "#" * MAX_CONFIG_BYTES, "1,000,000 bytes"),
        ("vars: " + "[" * 5000, "nested over 32 deep"),
        (doubling("&a0 [x]", lambda i: f"&a{i + 1} [*a{i}, *a{i}]"), "aliases written out"),
        (doubling("x" * 999, lambda i: f"${{v{i}}}${{v{i}}}"), "20,000,000 characters"),
        (f"{LOAD}    for_each: {dict.fromkeys('abcdefghi', TEN)}", "the limit is 10,000"),
    ],
    ids=["size", "nesting", "aliases", "vars", "for_each"],
)
def test_limits(errors, text, words):
    (line,) = errors(text)
    assert words in line
