import json

import pytest
import tokenizers

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.spec import read_spec
from tests.tokenizer.samples import (
    DOCUMENTS,
    END,
    OLD_LIBRARY,
    edited,
    from_hub,
    library_ids,
    our_ids,
    read_bpe,
    small_bpe,
    written,
)

pytestmark = pytest.mark.library
needs_new_library = pytest.mark.skipif(OLD_LIBRARY, reason="only tokenizers 1.0 saves this layout")

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
METASPACE = {"type": "Metaspace", "replacement": "Ġ", "prepend_scheme": "first", "split": False}


def saved_by_1_0(tmp_path, regex, syntax):
    """Written by hand, so that 0.23, which cannot save it, is tested too."""
    spec = small_bpe().to_spec()
    return edited(
        written(small_bpe(), tmp_path / "new"),
        version="2.0",
        added_tokens=[spec["added_tokens"][0] | {"control": False}],
        model=spec["model"] | {"byte_level": True},
        pre_tokenizer={"type": "Split", "pattern": {"Regex": {"pattern": regex, "syntax": syntax}}},
        post_processor={"type": "TemplateProcessing", "single": [{"ids": [0]}, {"seq": "A"}]},
        decoder={"type": "ByteLevel"},
        piece_normalizer=None,
        role_to_token=None,
    )


def test_either_library_encodes_with_a_file_that_1_0_saved(tmp_path):
    file = saved_by_1_0(tmp_path, small_bpe().pattern.regex, "oniguruma")
    expected = [[0, *ids] for ids in library_ids(written(small_bpe(), tmp_path))]
    assert our_ids(file, add_special_tokens=True) == expected
    assert read_bpe(file).special_tokens == {END: 0}


def test_a_regex_that_would_change_its_meaning_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\{1,3\}\+ means something else"):
        read_spec(saved_by_1_0(tmp_path, r"\p{N}{1,3}+|.", "fancy_regex"))


def assert_survives_saving(original, tmp_path):
    new, documents = tmp_path / "new.json", [*DOCUMENTS, "  two  spaces </s> x"]
    tokenizers.Tokenizer.from_file(str(original)).save(str(new))
    assert json.loads(new.read_bytes())["version"] == "2.0"
    ours = our_ids(new, documents, add_special_tokens=True, match_special_tokens=True)
    assert ours == library_ids(original, documents, add=True, match=True)


@needs_new_library
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"pre_tokenizer": BYTES},
        {"pre_tokenizer": BYTES | {"add_prefix_space": True}},
        {"pre_tokenizer": BYTES | {"add_prefix_space": True, "use_regex": False}},
        {
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [{"type": "Digits", "individual_digits": True}, BYTES],
            }
        },
        {"pre_tokenizer": METASPACE},
        {"pre_tokenizer": METASPACE | {"split": True, "prepend_scheme": "always"}},
        {
            "pre_tokenizer": None,
            "normalizer": {
                "type": "Sequence",
                "normalizers": [
                    {"type": "Prepend", "prepend": "Ġ"},
                    {"type": "Replace", "pattern": {"Regex": " +"}, "content": "Ġ"},
                ],
            },
        },
    ],
)
def test_ids_survive_saving_by_1_0(fields, tmp_path):
    assert_survives_saving(edited(written(small_bpe(), tmp_path), **fields), tmp_path)


@needs_new_library
@pytest.mark.hub
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_published_tokenizers_survive_saving_by_1_0(name, tmp_path):
    assert_survives_saving(from_hub(name), tmp_path)
