import pytest

from tests.stages.trained import warnings_of
from tests.tokenizer.samples import END, small_bpe, written


@pytest.mark.parametrize("stage", [{"kind": "count"}, {"kind": "tokenize", "eod": END}])
def test_special_tokens_in_plain_text_are_counted_and_named(
    stage, run_stages, load_documents, tmp_path, capsys
):
    def found(documents, **settings):
        stages = {
            "corpus": load_documents(documents),
            "bpe": {"kind": "load_tokenizer", "path": str(written(small_bpe(), tmp_path / "bpe"))},
            "ids": {"input": "corpus", "tokenizer": "bpe", **stage, **settings},
        }
        return run_stages(stages).metrics["ids"]["special_token_strings"], warnings_of(capsys)

    stories = [f"One.{END}Two.\n{END}", END[:5], END[5:], f"{END} Three."]
    count, warning = found(stories)
    assert count == 3 and "special_tokens_in_text: match" in warning and "separator" in warning
    assert found(stories, special_tokens_in_text="match") == found(stories[1:3]) == (0, "")
