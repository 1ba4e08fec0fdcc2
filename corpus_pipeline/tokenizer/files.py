"""Find a tokenizer's files and detect their format. This module is quick to import."""

import codecs
import re
from pathlib import Path
from typing import Literal, NamedTuple

from corpus_pipeline.errors import InputError, did_you_mean
from corpus_pipeline.units import show_bytes

MAX_FILE_BYTES = 500_000_000  # the largest published ones have under 50 MB
# What a folder or a repository may hold, best first.
NAMES = (
    *("tokenizer.json", "vocab.json", "tokenizer.model", "spiece.model"),
    *("sentencepiece.bpe.model", "tekken.json", "tiktoken.model", "vocab.txt"),
)
_LOCAL_NAMES = (
    *NAMES[:-1],
    *("encoder.json", "pairs.json", "*.tiktoken", "*vocab.json", "*.model", "tekken*.json"),
    *("*.model.v*", "vocab.txt", "*.gguf"),
)
CONFIG_FILE, TEMPLATE_FILE = "tokenizer_config.json", "chat_template.jinja"
TEMPLATES_FOLDER = "additional_chat_templates"
_READ_BY_TRANSFORMERS = (
    *(CONFIG_FILE, "special_tokens_map.json", "added_tokens.json"),
    *(TEMPLATE_FILE, "chat_template.json", "config.json"),
)
SENTENCEPIECE_COPY = "tokenizer.sentencepiece"
PATTERN_FILE, TIKTOKEN_SETTINGS = "pattern.json", "tiktoken.json"
# What this package may have written beside a file of each name.
_WRITTEN_BESIDE = {
    "tokenizer.json": SENTENCEPIECE_COPY,  # the model that it was converted from
    "vocab.json": PATTERN_FILE,
    "tokenizer.tiktoken": TIKTOKEN_SETTINGS,
}
# (vocabulary, merges) as endings, since Megatron's files are gpt2-vocab.json and gpt2-merges.txt.
_PARTNERS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))

VIA_TRANSFORMERS = (
    "Use the model's tokenizer.json, which transformers writes with "
    "AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER)."
)
_RESAVE = "Save its tokenizer as a tokenizer.json or a tiktoken rank file."
# A regex for the first bytes, what such a file is, and the way out.
_NOT_READ = (
    (rb"version https://git-lfs", "a Git LFS pointer, not the file itself", "Run `git lfs pull`."),
    (rb"GGUF", "a GGUF model", "Use the tokenizer.json of the model that it was converted from."),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code if it were loaded", _RESAVE),
    (rb"PK\x03\x04|\x1f\x8b|\x28\xb5\x2f\xfd", "an archive or a compressed file", "Unpack it."),
    (rb"minbpe v", "a minbpe model", _RESAVE),
    (rb"<\w+>\t0\r?\n", "SentencePiece's .vocab listing", "Use the .model file beside it."),
    (rb"(?s).*\[(PAD|UNK)\]\r?\n", "a WordPiece vocabulary, BERT's vocab.txt", VIA_TRANSFORMERS),
)


class TokenizerFiles(NamedTuple):
    main: Path
    companions: dict[str, Path]  # by their usual names, such as merges.txt
    commit: str | None = None  # of the Hub repository

    def paths(self) -> list[Path]:
        return [self.main, *self.companions.values()]


def companion_names(main: str) -> dict[str, str]:
    """Map the usual name of each file that may belong to `main` to its name beside `main`."""
    # A file with a name of its own may lie among the files of some other tokenizer.
    names = {name: name for name in _READ_BY_TRANSFORMERS if main in NAMES}
    for vocab, merges in _PARTNERS:
        if main.endswith(vocab):
            names["merges.txt"] = main.removesuffix(vocab) + merges
    return names


def local_companions(main: Path) -> dict[str, Path]:
    names = companion_names(main.name)
    if ours := _WRITTEN_BESIDE.get(main.name):
        names[ours] = ours
    found = {usual: main.with_name(name) for usual, name in names.items()}
    if TEMPLATE_FILE in names:
        templates = sorted(main.with_name(TEMPLATES_FOLDER).glob("[!.]*.jinja"))
        found |= {f"{TEMPLATES_FOLDER}/{path.name}": path for path in templates}
    return {usual: path for usual, path in found.items() if path.is_file()}


def local_files(path: Path) -> TokenizerFiles:
    """Return the tokenizer in a folder, or the one that a file belongs to."""
    if not path.exists():
        hint = did_you_mean(path.name, (other.name for other in path.parent.glob("*")))
        raise InputError(f"{path}: no tokenizer is there: no such file or folder.{hint}")
    main = _best_in(path) if path.is_dir() else _vocabulary_of(path)
    return TokenizerFiles(main, local_companions(main))


def sentencepiece_beside(file: Path) -> Path | None:
    model = file.with_name(SENTENCEPIECE_COPY)
    return model if file.name == "tokenizer.json" and model.is_file() else None


def _vocabulary_of(path: Path) -> Path:
    for vocab, merges in _PARTNERS:
        if path.name.endswith(merges):
            partner = path.with_name(path.name.removesuffix(merges) + vocab)
            if not partner.is_file():
                raise InputError(f"{path}: merges need {partner.name} beside them.")
            return partner
    return path


def _best_in(folder: Path) -> Path:
    for name in _LOCAL_NAMES:
        # macOS leaves a `._NAME` beside each file that it copies to another file system.
        found = sorted(p for p in folder.glob(name) if p.is_file() and not p.name.startswith("."))
        if len(found) > 1:
            names = ", ".join(path.name for path in found)
            raise InputError(f"{folder} holds several tokenizers ({names}). Name one of them.")
        if found:
            return found[0]
    inner = sorted(str(path.parent) for path in folder.glob("*/tokenizer.json"))
    remedy = f"Use {' or '.join(inner[:5])}." if inner else "Name the tokenizer's file or folder."
    raise InputError(f"{folder} holds no tokenizer.json, vocab.json or other tokenizer. {remedy}")


def is_hub_name(name: str) -> bool:
    return re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII) is not None


def detect_format(file: Path) -> Literal["json", "ranks", "sentencepiece"]:
    """Tell the format from the file's first bytes, whatever its name."""
    with file.open("rb") as stream:
        head = stream.read(4096)
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"{file} has {show_bytes(size)}; the limit for a tokenizer is "
            f"{show_bytes(MAX_FILE_BYTES)}. Is it the data, or a model's weights?"
        )
    if re.match(rb"\n.\n[\x01-\x7f].{1,127}?\x15", head, re.DOTALL):  # protobuf: a token, a score
        return "sentencepiece"
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if start.startswith(b"{"):
        return "json"
    if re.match(rb"[A-Za-z0-9+/=]+[ \t]+\d+\s", start):
        return "ranks"
    for signature, what, remedy in _NOT_READ:
        if re.match(signature, head.removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"{file} is {what}. It cannot be read as a tokenizer. {remedy}")
    found = f"it begins {head[:30].decode(errors='replace')!r}" if head else "it is empty"
    raise InputError(
        f"{file} is not a tokenizer: {found}. Use a tokenizer.json, a vocab.json with "
        "merges.txt, a tiktoken rank file, a tekken.json, a pairs file or a SentencePiece model."
    )
