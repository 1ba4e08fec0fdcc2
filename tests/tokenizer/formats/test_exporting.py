import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.formats.exporting import export_tokenizer
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from corpus_pipeline.tokenizer.spec import added_token
from tests.tokenizer.samples import (
    DOCUMENTS,
    END,
    exported_tiktoken,
    from_hub,
    handmade,
    library_ids,
    our_ids,
    read_bpe,
    small_bpe,
    written,
)

pytestmark = pytest.mark.library


def export(file, format, folder):
    folder.mkdir()
    warnings = []
    export_tokenizer(file, format, folder, warnings.append)
    return " ".join(warnings)


def renumbered(documents, folder):
    if not (folder / "id_map.json").exists():
        return documents
    id_map = json.loads((folder / "id_map.json").read_bytes())
    return [[id_map[str(i)] for i in ids] for ids in documents]


@pytest.mark.parametrize("pattern", ["o200k", "none", r"\p{L}+|\d"])
def test_tiktoken_gives_the_same_ids_and_drops_no_text(pattern, tmp_path):
    file, out = written(small_bpe(pattern), tmp_path), tmp_path / "out"
    assert export(file, "tiktoken", out) == ""
    assert not (out / "id_map.json").exists()
    encoding = exported_tiktoken(out)
    assert [encoding.encode(text, allowed_special="all") for text in DOCUMENTS] == library_ids(
        file, match=True
    )


@st.composite
def merge_lists(draw):
    """Merges that no trainer would give: in any order, making a token twice or out of reach."""
    tokens, merges = ["a", "b"], []
    for _ in range(draw(st.integers(1, 8))):
        left, right = draw(st.sampled_from(tokens)), draw(st.sampled_from(tokens))
        tokens.append(left + right)
        merges.append(f"{left} {right}")
    return draw(st.permutations(list(dict.fromkeys(merges))))


@settings(max_examples=60)
@given(merge_lists(), st.booleans(), st.lists(st.text("ab", min_size=1, max_size=20), min_size=8))
def test_tiktoken_agrees_on_any_merges_unless_the_export_is_refused(merges, whole_words, texts):
    bpe = handmade(*merges, ignore_merges=whole_words)
    texts += [token.decode() for token in bpe.tokens[256:]]
    with tempfile.TemporaryDirectory() as name:
        file, out = written(bpe, Path(name)), Path(name, "out")
        try:
            export(file, "tiktoken", out)
        except InputError:
            assert whole_words
            return
        encoding = exported_tiktoken(out)
        assert [encoding.encode(text) for text in texts] == renumbered(
            library_ids(file, texts), out
        )


@pytest.mark.hub
def test_roberta_is_renumbered_for_tiktoken_since_its_ids_are_not_in_merge_order(tmp_path):
    file, out = from_hub("FacebookAI/roberta-base"), tmp_path / "out"
    assert "renumbers" in export(file, "tiktoken", out)
    encoding = exported_tiktoken(out)
    assert list(map(encoding.encode_ordinary, DOCUMENTS)) == renumbered(library_ids(file), out)


def test_pairs_are_renumbered_and_say_so(tmp_path):
    file, out = written(small_bpe("none"), tmp_path), tmp_path / "out"
    warnings = export(file, "pairs", out)
    assert "renumbers" in warnings and "no special tokens" in warnings
    assert our_ids(locate_tokenizer(str(out))) == renumbered(library_ids(file), out)
    assert renumbered([[0]], out) == [[316]]


def test_gpt2_files_warn_of_another_pattern(tmp_path):
    assert export(written(small_bpe("gpt2"), tmp_path), "gpt2", tmp_path / "a") == ""
    assert "(o200k)" in export(written(small_bpe(), tmp_path), "gpt2", tmp_path / "b")
    assert (
        json.loads((tmp_path / "b/pattern.json").read_bytes())["regex"] == small_bpe().pattern.regex
    )


@pytest.mark.parametrize("pattern", ["o200k", r"\S+", "none"])
def test_gpt2_files_read_back_with_their_own_pattern(tmp_path, pattern):
    file, out = written(small_bpe(pattern), tmp_path), tmp_path / "out"
    export(file, "gpt2", out)
    assert our_ids(locate_tokenizer(str(out))) == library_ids(file)
    assert read_bpe(locate_tokenizer(str(out))).pattern == small_bpe(pattern).pattern
    (out / "pattern.json").write_text("{}")
    with pytest.raises(InputError, match="has no 'regex'"):
        locate_tokenizer(str(out))


def test_of_a_rank_files_many_merges_only_those_that_happen_are_written(tmp_path):
    bpe = handmade("b c", "a b", "ab c", "a bc", ignore_merges=True)
    export(written(bpe, tmp_path), "gpt2", tmp_path / "out")
    assert (tmp_path / "out/merges.txt").read_text() == "#version: 0.2\nb c\na b\na bc\n"


@pytest.mark.parametrize(
    ("bpe", "format", "reason"),
    [
        (handmade(normalize="nfkc"), "gpt2", "normalises text to NFKC"),
        (handmade(pattern="gpt2"), "pairs", "has a pre-tokenizer pattern (gpt2)"),
        (handmade("ab c", "a b"), "pairs", "'abc' is made twice, or before"),
        (handmade(extra=[b"abc"], ignore_merges=True), "gpt2", "such as 'abc', are found as whole"),
        (handmade(extra=[b"ab"], ignore_merges=True), "tiktoken", "would make 'ab'"),
        (replace(handmade(), pattern=Pattern.of_regex("a*")), "tiktoken", "the empty text"),
        (replace(handmade(), tokens=handmade().tokens[:200]), "tiktoken", "56 bytes have no token"),
        (
            handmade(extra=[END.encode()], added_tokens=[added_token(END, 256, special=False)]),
            "tiktoken",
            "before it pre-tokenizes",
        ),
    ],
)
def test_what_a_format_cannot_express_is_refused(bpe, format, reason, tmp_path):
    with pytest.raises(InputError, match=f"the {format} format cannot .*{re.escape(reason)}"):
        export(written(bpe, tmp_path), format, tmp_path / "out")
