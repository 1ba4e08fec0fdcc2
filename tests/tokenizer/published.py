"""Folders in the shapes that published tokenizers have, and what transformers makes of a folder.

Only the standard library is imported at the top, since `models_check` runs `behaviour` in
environments that do not have this package.
"""

import io
import json
import shutil
from functools import cache, partial
from pathlib import Path

TEXT = Path(__file__).resolve().parents[2] / "corpus_pipeline/builtin/text"
LLAMA_2 = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "split_digits": True,
}
GEMMA = LLAMA_2 | {
    "add_dummy_prefix": False,
    "user_defined_symbols": ["\n", "\n\n", "<table>"],
    "pad_id": 0,
    "eos_id": 1,
    "bos_id": 2,
    "unk_id": 3,
    "eos_piece": "<eos>",
    "bos_piece": "<bos>",
}
PROBES = [
    "The river rose , and it isn't   going down.",
    " A leading space",
    "Café NAÏVE 中文 12345\n\n\tनदी के पास",
    "a",
]


def built_in(name):
    files = sorted((TEXT / name).glob("*.txt"))
    return [part for file in files for part in file.read_text("utf-8").split("\n\n")]


@cache
def _trained(options):
    from sentencepiece import SentencePieceTrainer

    SentencePieceTrainer.train(
        sentence_iterator=iter([*built_in("english"), "कमल नल"]),
        model_writer=(model := io.BytesIO()),
        vocab_size=600,
        character_coverage=1,
        minloglevel=2,
        num_threads=1,
        **json.loads(options),
    )
    return model.getvalue()


def model_of(folder, options=LLAMA_2, name="tokenizer.model", **more):
    """Write a SentencePiece model that knows English and a few Devanagari letters."""
    (folder / name).write_bytes(_trained(json.dumps(options | more)))
    return folder / name


def _converted(folder, options, change):
    from corpus_pipeline.tokenizer.formats.sentencepiece_model import read_sentencepiece

    spec = change(read_sentencepiece(model := model_of(folder, options)).spec)
    model.unlink()
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return folder / "tokenizer.json"


def llama_json(folder, scheme=None):
    """Llama 2's tokenizer.json, or with a scheme that of the later Mistral models."""
    from corpus_pipeline.tokenizer.post_processor import template

    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
    parts = {"normalizer": None, "pre_tokenizer": step} if scheme else {}
    parts["post_processor"] = template(["<s>"], [], {"<s>": 1})
    return _converted(folder, LLAMA_2, lambda spec: spec | parts)


def gemma_shaped(folder):
    """No prefix space, ordinary added tokens inside the vocabulary, and a piece with `▁` inside.

    A tab has the id of its byte, which has no token, as transformers converts Gemma 1 and 2.
    """
    from corpus_pipeline.tokenizer.post_processor import template
    from corpus_pipeline.tokenizer.spec import with_added_tokens

    def change(spec):
        model, split = spec["model"], {"pattern": {"String": " "}, "behavior": "MergedWithPrevious"}
        model["vocab"]["\t"] = model["vocab"].pop("<0x09>")
        for left, right in ((".", "▁The"), ("\t", "\t")):
            model["vocab"][left + right] = len(model["vocab"])
            model["merges"].append([left, right])
        added = [{"content": name, "special": False} for name in GEMMA["user_defined_symbols"]]
        return with_added_tokens(spec, added) | {
            "normalizer": spec["normalizer"]["normalizers"][0],
            "pre_tokenizer": {"type": "Split", **split, "invert": False},
            "post_processor": template(["<bos>"], [], {"<bos>": 2}),
            "model": model | {"ignore_merges": False},
        }

    return _converted(folder, GEMMA, change)


def byte_level(folder):
    from corpus_pipeline import train_bpe

    train_bpe(built_in("english"), 400, pattern="gpt2", special_tokens=["<|endoftext|>"]).save(
        folder
    )


def wordpiece(folder):
    from corpus_pipeline.tokenizer.post_processor import template
    from corpus_pipeline.tokenizer.spec import added_token, new_spec

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    letters = dict.fromkeys("".join(PROBES) + "".join(PROBES).lower() + "ei")
    names = [*special, "River", "river", *letters, *(f"##{letter}" for letter in letters)]
    vocab = {name: i for i, name in enumerate(names)}
    options = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    model = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "vocab": vocab}
    spec = new_spec(
        added_tokens=[added_token(name, vocab[name]) for name in special],
        normalizer={"type": "BertNormalizer", **options, "lowercase": False},
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor=template(["[CLS]"], ["[SEP]"], vocab),
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        model={"type": "WordPiece", "max_input_chars_per_word": 100, **model},
    )
    (folder / "tokenizer.json").write_text(json.dumps(spec))


def with_model(folder):
    llama_json(folder)
    model_of(folder)


BOS, LEGACY = {"add_bos_token": True}, {"legacy": True}
# The type goes into config.json. Version 5 then takes no roles from the class.
MISTRAL = BOS | {"model_type": "mistral", "bos_token": "<s>", "eos_token": "</s>"}
# How to write each family's vocabulary, its class, and the rest of its tokenizer_config.json.
BUILT = {
    "llama model": (model_of, "Llama", {}),
    "llama model, legacy": (model_of, "Llama", BOS | {"legacy": True}),
    "llama model, not legacy": (model_of, "Llama", BOS | {"legacy": False, "add_eos_token": True}),
    "llama model, no prefix": (model_of, "Llama", BOS | {"add_prefix_space": False}),
    "llama 2": (llama_json, "Llama", BOS | {"legacy": False, "padding_side": "right"}),
    "llama, both files": (with_model, "Llama", {"legacy": False, "add_prefix_space": True}),
    "llama, no BOS": (llama_json, "Llama", {"add_bos_token": False, "legacy": True}),
    "mistral": (partial(llama_json, scheme="first"), "Llama", BOS | {"legacy": False}),
    "mistral, legacy": (partial(llama_json, scheme="first"), "Llama", BOS | {"legacy": True}),
    "mistral type, model": (model_of, "Llama", MISTRAL | LEGACY),
    "mistral type, model, not legacy": (model_of, "Llama", MISTRAL | {"legacy": False}),
    "mistral type, both files": (with_model, "Llama", MISTRAL | LEGACY),
    "mistral type, not legacy": (llama_json, "Llama", MISTRAL | {"legacy": False}),
    "mistral type, Metaspace": (partial(llama_json, scheme="first"), "Llama", MISTRAL | LEGACY),
    "phi3 type": (llama_json, "Llama", MISTRAL | {"model_type": "phi3", "padding_side": "left"}),
    "llama type": (llama_json, "Llama", BOS | LEGACY | {"model_type": "llama"}),
    "gemma": (gemma_shaped, "Gemma", BOS),
    "gemma model": (partial(model_of, options=GEMMA), "Gemma", BOS),
    "gpt2, prefix": (byte_level, "GPT2", {"add_prefix_space": True}),
    "neox, BOS": (byte_level, "GPTNeoX", BOS | {"pad_token": "<|endoftext|>"}),
    "bert, lower case": (wordpiece, "Bert", {"do_lower_case": True}),
    "bert, by default": (wordpiece, "Bert", {}),
    "bert, no accents": (wordpiece, "Bert", {"do_lower_case": False, "strip_accents": True}),
    "bert, cleaning up": (wordpiece, "Bert", {"clean_up_tokenization_spaces": True}),
}
ON_THE_HUB = (
    *("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/roberta-base"),
    *("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"),
    *("distilbert/distilbert-base-uncased", "FacebookAI/xlm-roberta-base", "google-t5/t5-small"),
    *("google/flan-t5-small", "facebook/bart-large-cnn", "sentence-transformers/all-mpnet-base-v2"),
)


def build(name, folder, vocabulary=None):
    """Write a family's folder. `vocabulary` is a real model to put in place of the small one."""
    write, tokenizer_class, settings = BUILT[name]
    folder.mkdir(parents=True)
    write(folder)
    if vocabulary:
        shutil.copy(vocabulary, folder / "tokenizer.model")
    config = {"tokenizer_class": f"{tokenizer_class}Tokenizer", **settings}
    if model_type := config.pop("model_type", None):
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def behaviour(folder):
    """Return the ids, the decoded text and the padded batch that `AutoTokenizer` gives."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    end = tokenizer.eos_token or tokenizer.sep_token
    texts = [*PROBES, f"One{end}two {end} three"]
    tokenizer.pad_token = tokenizer.pad_token or end
    ids = tokenizer(texts, add_special_tokens=False)["input_ids"]
    batch = tokenizer([PROBES[0], PROBES[-1]], padding=True)
    return {
        "ids": ids,
        "text": [tokenizer.decode(each) for each in ids],
        "batch": [batch["input_ids"], batch["attention_mask"]],
    }


def differences(original, ours):
    """Compare two pairs of `behaviour`, each under transformers 4 and 5.

    Each version must do with our folder what it does with the original. Where the two disagree on
    the original, doing as version 4 does is right too.
    """
    for version, theirs, mine in zip("45", original, ours, strict=True):
        for part, found in mine.items():
            if found not in (theirs[part], original[0][part]):
                yield f"transformers {version} gives the {part} {found}, not {theirs[part]}"
