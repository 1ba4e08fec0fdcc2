import json
from dataclasses import replace

import pytest

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.tokenizer.config import TokenizerConfig
from tests.tokenizer.samples import END, edited, handmade, read_bpe, written

CONFIG = TokenizerConfig({"pad_token": END}, {"default": "{{ x }}"}, {"model_max_length": 9})
BPE = replace(
    handmade("a b", "c d", "e f", pattern="gpt2", extra=[END.encode()], config=CONFIG),
    special_tokens={END: 259},
)


@pytest.fixture
def pruning(run_stages, load_documents, tmp_path):
    file = written(BPE, tmp_path / "base")

    def run(vocab_size, **changes):
        settings = {"input": "base", "corpus": "text", "vocab_size": vocab_size}
        return run_stages(
            {
                "base": {"kind": "load_tokenizer", "path": str(edited(file, **changes))},
                "text": load_documents(["cd cd ef"]),
                "pruned": {"kind": "prune_tokenizer", **settings},
            }
        )

    return run


def test_the_corpus_decides_what_stays_and_the_config_carries_over(pruning):
    run = pruning(258)
    pruned = read_bpe(run.path / "pruned/tokenizer.json")
    assert pruned.tokens[256:] == [b"cd", END.encode()]
    assert (pruned.roles, pruned.config.chat_templates) == (CONFIG.roles, CONFIG.chat_templates)
    assert pruned.config.settings["model_max_length"] == 9
    id_map = json.loads((run.path / "pruned/id_map.json").read_bytes())
    assert list(id_map.items())[255:] == [("255", 255), ("257", 256), ("259", 257)]
    assert run.metrics["pruned"] == {"vocab_size": 258, "special_tokens": 1, "removed_tokens": 2}


def test_what_cannot_be_pruned_is_explained(pruning):
    with pytest.raises(ConfigError, match="261 is more than the tokenizer's 260"):
        pruning(261)
    with pytest.raises(InputError, match="cannot be pruned, since it has neither"):
        pruning(258, pre_tokenizer={"type": "Whitespace"})
