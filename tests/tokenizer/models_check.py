"""Run the snippets of docs/models.md, and hold their results to real models and other tools.

    python -m tests.tokenizer.models_check ENVIRONMENT

ENVIRONMENT is a virtual environment with torch, transformers 5, gguf, sentencepiece and
mistral-common. Its folder `transformers4` holds that version, and its folder `llama` holds
llama.cpp. This process makes the tokenizers and notes our ids. That environment then judges them,
once for each version, and notes what `AutoTokenizer` makes of published tokenizers and our copies.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, suppress
from itertools import chain
from pathlib import Path

from tests.tokenizer import published

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/models.md").read_text("utf-8")
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT, EXTENDED = "runs/chat_tokenizer/latest/chat", "runs/extend_gpt2/latest/extended"
PRUNED = "runs/prune_gpt2/latest/pruned"
MISTRAL, MISTRAL_HINDI = "Mistral-7B-v0.1", "runs/extend_mistral/latest/extended"


def snippet(heading, language="python"):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


def run_snippet(heading, **names):
    exec(snippet(heading), names)
    return names


def shell(script):
    return subprocess.check_output(["bash", "-ec", script], encoding="utf-8")


def sample_lines():
    """Hindi and English news where the shared corpora are present, or else the built-in text."""
    news, built_in = ROOT.parent / "shared/data/parallel", ROOT / "corpus_pipeline/builtin/text"
    lines = {}
    for language in ("hindi", "english"):
        files = [*news.glob(f"{language[:3]}.txt")] or sorted((built_in / language).glob("*.txt"))
        lines[language] = [s for file in files for s in file.read_text("utf-8").split("\n") if s]
    return lines


def write_ours(environment):
    from corpus_pipeline import Tokenizer

    Path("configs").symlink_to(ROOT / "configs")
    shell(snippet("An extended vocabulary", "sh"))
    for name in ("chat_tokenizer", "prune_gpt2"):
        shell(f"corpus-pipeline run configs/{name}.yml --quiet")
    (data,) = environment.glob("lib/*/site-packages/mistral_common/data")
    published.build("llama model, not legacy", Path(MISTRAL), data / "tokenizer.model.v1")
    shell(snippet("Mistral, Llama 2 and Gemma", "sh"))
    write_published(data)
    lines = sample_lines()
    texts = [*lines["hindi"], *lines["english"]]
    tekken = data / "tekken_240911.json"
    ids = {
        str(name): [ids.tolist() for ids in Tokenizer.load(name).encode_batch(texts)]
        for name in (CHAT, EXTENDED, PRUNED, MISTRAL_HINDI, tekken)
    }
    whole = Tokenizer.load(CHAT).encode("\n".join(texts))
    Path("ours.json").write_text(json.dumps({"texts": texts, "ids": ids, "whole": whole}))


def write_published(data):
    """Load each family, extend those that can be, and list each original with our folders."""
    from corpus_pipeline import PipelineError, Tokenizer, train_bpe

    originals = {name: name for name in published.ON_THE_HUB}
    for name in published.BUILT:
        originals[name] = str(published.build(name, Path("originals", name)))
    for version in ("tokenizer.model.v1", "mistral_instruct_tokenizer_240323.model.v3"):
        folder = published.build("llama model, legacy", Path("originals", version), data / version)
        originals[version] = str(folder)
    pairs = []
    for name, original in originals.items():
        (tokenizer := Tokenizer.load(original)).save(f"loaded/{name}")
        pairs.append((original, f"loaded/{name}"))
        with suppress(PipelineError):  # WordPiece, Unigram, or a byte-level prefix space
            size, thai = tokenizer.vocab_size + 16, ["แม่น้ำ น้ำขึ้น น้ำลง"]
            train_bpe(thai, size, base=tokenizer, scripts=["Thai"]).save(f"extended/{name}")
            pairs.append((original, f"extended/{name}"))
    Path("published.json").write_text(json.dumps(pairs))


def note_published(version):
    folders = dict.fromkeys(chain(*json.loads(Path("published.json").read_bytes())))
    found = {folder: published.behaviour(folder) for folder in folders}
    Path(f"behaviour{version}.json").write_text(json.dumps(found))


def compare_published():
    four, five = (json.loads(Path(f"behaviour{v}.json").read_bytes()) for v in "45")
    pairs = json.loads(Path("published.json").read_bytes())
    problems = [
        f"{ours}: {problem}"
        for original, ours in pairs
        for problem in published.differences(
            (four[original], five[original]), (four[ours], five[ours])
        )
    ]
    print("\n".join(problems) or f"{len(pairs)} published tokenizers behave as their originals")
    return int(bool(problems))


def logits(model, ids):
    import torch

    with torch.no_grad():
        return model.eval()(torch.tensor([ids])).logits[0]


def untied_model(vocab_size, **settings):
    from transformers import AutoModelForCausalLM, LlamaConfig

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    config = LlamaConfig(vocab_size=vocab_size, tie_word_embeddings=False, **sizes, **settings)
    return AutoModelForCausalLM.from_config(config)


def check_new_model(ours):
    names = run_snippet("A new model")
    tokenizer, batch = names["tokenizer"], names["batch"]
    assert tokenizer(ours["texts"])["input_ids"] == ours["ids"][CHAT]
    assert len(tokenizer) % 128 == 0 and "<|reserved_255|>" in tokenizer.get_vocab()
    assert set(tokenizer("a")) == {"input_ids", "attention_mask"}
    first = tokenizer.decode(batch["input_ids"][0])
    turns = re.escape("<|im_start|>user\nनमस्ते<|im_end|>\n<|im_start|>assistant\n")
    assert re.fullmatch(rf"(<\|pad\|>)+{turns}", first), first
    assert names["output"].shape[1] > batch["input_ids"].shape[1]


def check_extension(ours):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    names = run_snippet("An extended vocabulary")
    base, tokenizer = map(AutoTokenizer.from_pretrained, (SMOL, "smollm2-hindi"))
    assert tokenizer(ours["texts"])["input_ids"] == ours["ids"][EXTENDED]
    assert tokenizer.special_tokens_map == base.special_tokens_map
    assert tokenizer.model_max_length == base.model_max_length
    chat = [{"role": "user", "content": "What is 12 + 30?"}]
    options = {"add_generation_prompt": True, "return_dict": True}
    prompt = tokenizer.apply_chat_template(chat, **options)["input_ids"]
    assert prompt == base.apply_chat_template(chat, **options)["input_ids"]
    old, new = (AutoModelForCausalLM.from_pretrained(n).float() for n in (SMOL, "smollm2-hindi"))
    for ids in (prompt, tokenizer.encode(" ".join(ours["texts"][-4:]))):
        torch.testing.assert_close(logits(new, ids)[:, : len(base)], logits(old, ids))
    answers = [m.generate(torch.tensor([prompt]), max_new_tokens=12).tolist() for m in (old, new)]
    assert answers[0] == answers[1], tokenizer.decode(answers[1][0])

    before = logits(untied := untied_model(len(base)), prompt)
    new_tokens = json.loads(Path(EXTENDED, "new_tokens.json").read_bytes())
    names["extend_embeddings"](untied, tokenizer, new_tokens)
    after = logits(untied, prompt)
    torch.testing.assert_close(after[:, : len(base)], before)
    for i, old_ids in new_tokens.items():  # a weighted mean lies between its parts
        assert after[0, old_ids].min() - 1e-5 <= after[0, int(i)] <= after[0, old_ids].max() + 1e-5


def check_mistral(ours):
    import gguf
    import torch
    from sentencepiece import SentencePieceProcessor
    from transformers import AutoModelForCausalLM, AutoTokenizer, MistralConfig

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    config = MistralConfig(vocab_size=32000, num_attention_heads=8, **sizes)
    (old := AutoModelForCausalLM.from_config(config)).save_pretrained(MISTRAL)
    exec(snippet("An extended vocabulary").partition("\nfolder = ")[0], earlier := {})
    run_snippet("Mistral, Llama 2 and Gemma", extend_embeddings=earlier["extend_embeddings"])
    base, tokenizer = map(AutoTokenizer.from_pretrained, (MISTRAL, "mistral-hindi"))
    texts, expected = ours["texts"], ours["ids"][MISTRAL_HINDI]
    assert tokenizer(texts, add_special_tokens=False)["input_ids"] == expected
    ids = tokenizer.encode(texts[-1])
    assert ids == base.encode(texts[-1])
    new = AutoModelForCausalLM.from_pretrained("mistral-hindi")
    torch.testing.assert_close(logits(new, ids)[:, :32000], logits(old, ids))
    assert logits(new, expected[0]).shape[1] == len(tokenizer) > max(expected[0]) > 32000

    model = SentencePieceProcessor(model_file="mistral-hindi/tokenizer.model")
    assert model.encode(texts) == expected
    every, kinds = range(len(model)), gguf.TokenType
    tests = {kinds.UNKNOWN: model.is_unknown, kinds.CONTROL: model.is_control}
    tests |= {kinds.BYTE: model.is_byte, kinds.NORMAL: lambda _: True}
    writer = gguf.GGUFWriter("mistral.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(map(model.id_to_piece, every)))
    writer.add_token_scores(list(map(model.get_score, every)))
    writer.add_token_types([next(kind for kind in tests if tests[kind](i)) for i in every])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert llama_cpp_ids("mistral.gguf", texts) == model.encode("\n".join(texts))


def llama_cpp_ids(file, texts):
    Path("all.txt").write_text("\n".join(texts), "utf-8")
    options = "--ids --no-bos --no-escape --log-disable"
    return json.loads(shell(f"llama-tokenize -m {file} {options} -f all.txt"))


def check_pruning(ours):
    import torch
    from transformers import AutoModelForCausalLM

    names = run_snippet("A pruned vocabulary")
    tokenizer, id_map = names["tokenizer"], json.loads(Path(PRUNED, "id_map.json").read_bytes())
    assert tokenizer(ours["texts"])["input_ids"] == ours["ids"][PRUNED]
    kept, ids = list(map(int, id_map)), ours["ids"][PRUNED][-1]
    old_ids = [kept[i] for i in ids]
    before = logits(AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), old_ids)
    torch.testing.assert_close(logits(names["model"], ids), before[:, kept])
    assert names["model"].generation_config.eos_token_id == tokenizer.eos_token_id == len(kept) - 1

    before = logits(untied := untied_model(50257, pad_token_id=50256), old_ids)
    names["prune_embeddings"](untied, id_map)
    torch.testing.assert_close(logits(untied, ids), before[:, kept])


def check_qwen(ours):
    from transformers import AutoTokenizer, __version__

    names = run_snippet("Qwen models in transformers 5")
    assert names["tokenizer"](ours["texts"])["input_ids"] == ours["ids"][CHAT]
    auto = AutoTokenizer.from_pretrained(names["folder"])(ours["texts"])["input_ids"]
    assert (auto != ours["ids"][CHAT]) == __version__.startswith("5"), "the trap has changed"


def check_gguf(ours):
    run_snippet("GGUF and llama.cpp")
    Path("fixed.gguf").unlink(missing_ok=True)
    theirs, *_, last = shell(snippet("GGUF and llama.cpp", "sh")).splitlines()
    assert json.loads(theirs) == list(map(int, last.partition(":")[2].split()))
    assert llama_cpp_ids("fixed.gguf", ours["texts"]) == ours["whole"]


def check_tekken(ours):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    *_, (file, ids) = ours["ids"].items()
    tekken = Tekkenizer.from_file(file)
    assert [tekken.encode(text, bos=False, eos=False) for text in ours["texts"]] == ids


def main(arguments):
    match arguments:
        case ["--judge", version]:
            import transformers

            assert transformers.__version__.startswith(version)
            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            ours = json.loads(Path("ours.json").read_bytes())
            checks = (check_new_model, check_extension, check_pruning, check_qwen, check_gguf)
            for check in (*checks, check_mistral, check_tekken):
                check(ours)
                print(f"transformers {transformers.__version__}: {check.__name__} passed")
            note_published(version)
            return 0
        case [folder]:
            environment = Path(folder).absolute()
            programs = [Path(sys.executable).parent, environment / "bin", environment / "llama/bin"]
            os.environ["PATH"] = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
            with tempfile.TemporaryDirectory() as work, chdir(work):
                write_ours(environment)
                judge = [environment / "bin/python", "-W", "ignore", __file__, "--judge"]
                paths = {"5": str(ROOT), "4": f"{environment / 'transformers4'}{os.pathsep}{ROOT}"}
                failures = [
                    subprocess.call([*judge, version], env=os.environ | {"PYTHONPATH": path})
                    for version, path in paths.items()
                ]
                return int(any(failures)) or compare_published()
    return __doc__


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
