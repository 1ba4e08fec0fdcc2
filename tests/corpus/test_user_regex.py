import pytest

from corpus_pipeline.corpus import user_regex
from corpus_pipeline.corpus.user_regex import compile_regex, finditer_limited
from corpus_pipeline.errors import InputError


def test_unicode_classes_and_modest_repeats_work():
    matches = finditer_limited(compile_regex(r"[\p{L}\p{M}]+|\p{N}{1,3}"), "हिन्दी 2024")
    assert [match[0] for match in matches] == ["हिन्दी", "202", "4"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("(a", "not a valid regex"),
        ("a" * 10_001, "the limit is 10,000"),
        ("((a{1000}){1000}){1000}", "counted repeats"),
        ("(" * 4000 + ")" * 4000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_a_pattern_that_cannot_be_compiled_says_why(source, words):
    with pytest.raises(ValueError, match=words):
        compile_regex(source)


def test_endless_backtracking_is_stopped(monkeypatch):
    monkeypatch.setattr(user_regex, "BASE_SECONDS", 0.05)
    with pytest.raises(InputError, match="ran for over"):
        list(finditer_limited(compile_regex(r"(a|aa)+$"), "a" * 80 + "b"))
