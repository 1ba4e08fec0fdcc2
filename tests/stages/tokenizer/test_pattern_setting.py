import re

import pytest
from pydantic import TypeAdapter, ValidationError

from corpus_pipeline.pretokenize.patterns import NAMED, Pattern
from corpus_pipeline.stages.tokenizer.pattern_setting import PatternSetting, to_pattern

read = TypeAdapter(PatternSetting).validate_python


@pytest.mark.parametrize("name", NAMED)
def test_a_named_pattern_is_the_same_by_name_or_written_out(name):
    assert to_pattern(read(name)) == to_pattern(read({"regex": NAMED[name]})) == Pattern.named(name)


def test_signs_that_are_escaped_or_in_a_class_are_no_anchors():
    source = r"[$^]|\$|\p{^L}+|\p{L}+|a\z"
    assert to_pattern(read({"regex": source})) == Pattern("regex", source)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("cl100k_base", "Did you mean 'cl100k'?"),
        (r"\w+", "or {regex: ...}"),
        ({"regexp": "a"}, "is not a pattern"),
        ({"regex": ["a-z"]}, "single quotes"),
        ({"regex": "("}, "not a valid regex"),
        ({"regex": r"\p{N}{1,3}+"}, "Drop the +"),
        ({"regex": r"\s++$"}, r"Write \z"),
    ],
)
def test_a_wrong_pattern_gets_one_message(value, message):
    with pytest.raises(ValidationError, match=re.escape(message)) as raised:
        read(value)
    assert raised.value.error_count() == 1
