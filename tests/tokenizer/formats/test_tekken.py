import base64
import json

import pytest

from corpus_pipeline.pretokenize.patterns import NAMED
from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
from tests.tokenizer.samples import our_ids, read_bpe

pytestmark = pytest.mark.library


def tekken(folder, **fields):
    """Write 25 special tokens, the bytes, `ab`, and an `abc` that lies past the model's size."""
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab", b"abc"]
    vocab = [{"rank": i, "token_bytes": base64.b64encode(t).decode()} for i, t in enumerate(tokens)]
    sizes = {"default_vocab_size": 25 + 257, "default_num_special_tokens": 25}
    content = {"config": {"pattern": NAMED["tekken"], **sizes}, "vocab": vocab, **fields}
    (folder / "tekken.json").write_text(json.dumps(content))
    return locate_tokenizer(str(folder))


def test_ranks_follow_the_special_tokens_and_end_at_the_models_size(tmp_path):
    file = tekken(tmp_path)
    assert our_ids(file, ["abc[INST]"], match_special_tokens=True) == [[25 + 256, 25 + 99, 3]]
    assert our_ids(file, ["a"], add_special_tokens=True) == [[1, 25 + 97]]
    bpe = read_bpe(file)
    assert (bpe.pattern.name, bpe.special_tokens["<SPECIAL_24>"]) == ("tekken", 24)
    assert bpe.roles["eos_token"] == "</s>"


def test_listed_special_tokens_replace_the_usual_ones(tmp_path):
    file = tekken(tmp_path, special_tokens=[{"rank": 0, "token_str": "[THINK]"}])
    assert list(read_bpe(file).special_tokens)[:2] == ["[THINK]", "<SPECIAL_1>"]
