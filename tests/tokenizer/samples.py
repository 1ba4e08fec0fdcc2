"""Small tokenizers, awkward text, and direct calls to the outside authorities."""

import json
import os
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import regex
import tokenizers

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import BYTE_ORDER
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

OLD_LIBRARY = tokenizers.__version__.startswith("0.")
END = "<|endoftext|>"
DOCUMENTS = [
    "हिन्दी विकिपीडिया पर हिन्दी के लेख हैं। क्\u200dष, १२३४",
    "",
    "The other theatre isn't there;  it's   THERE.\r\n\r\n\tdef f(x): return x ** 1234567 ",
    f"before {END} after <s> [CLS]",
    "   ",
    "日本語のテキスト 🙂👩\u200d👩\u200d👧 naïve e\u0301 \x00\x85\u2028",
    "aaaaaaa " * 150,
]


@cache
def small_bpe(pattern="o200k", special=(END,), merges=60):
    """A tokenizer learned from DOCUMENTS in the plainest way, numbered as the trainer numbers."""
    named = pattern in ("o200k", "gpt2", "none")
    chosen = Pattern.named(pattern) if named else Pattern.of_regex(pattern)
    tokens = [name.encode() for name in special] + [bytes([byte]) for byte in BYTE_ORDER]
    text = "".join(DOCUMENTS[:3]) + " aaaaaaa"
    cut = regex.findall(chosen.regex, text) if chosen.regex else [text]
    words = [[tokens.index(bytes([byte])) for byte in word.encode()] for word in cut]
    learned = []
    while len(learned) < merges and (pairs := Counter(p for w in words for p in pairwise(w))):
        best = pairs.most_common(1)[0][0]
        for word in words:
            for i in range(len(word)):
                if tuple(word[i : i + 2]) == best:
                    word[i : i + 2] = [len(tokens)]
        learned.append(best)
        tokens.append(tokens[best[0]] + tokens[best[1]])
    return ByteBpe(tokens, learned, {name: i for i, name in enumerate(special)}, chosen)


def handmade(*merges, pattern="none", extra=(), **fields):
    """Bytes by value, then a token for each merge such as `"a b"`, then `extra` tokens."""
    halves = [merge.encode().split() for merge in merges]
    tokens = [bytes([byte]) for byte in range(256)]
    tokens += [*dict.fromkeys(left + right for left, right in halves), *extra]
    pairs = [(tokens.index(left), tokens.index(right)) for left, right in halves]
    return ByteBpe(tokens, pairs, {}, Pattern.named(pattern), **fields)


def written(bpe, folder):
    folder.mkdir(exist_ok=True)
    bpe.write(folder)
    return folder / "tokenizer.json"


def read_bpe(file):
    return ByteBpe.of_spec(*Bundle.read(file)[:2])


def edited(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | fields))
    return file


def from_hub(repository, name="tokenizer.json"):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def as_lists(ids, lengths):
    return [part.tolist() for part in np.split(ids, np.cumsum(lengths)[:-1])]


def our_ids(file, documents=DOCUMENTS, **options):
    """Through the adapter, and so with no kernel to compile."""
    return as_lists(*open_encoder(file, **options).reference.encode(Texts.of(documents)))


def library_ids(file, documents=DOCUMENTS, *, match=False, add=False):
    """Call Hugging Face `tokenizers` directly on each document, without truncation or padding."""
    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    if OLD_LIBRARY:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = not match
        options = {}
    else:
        tokenizer = tokenizer.compile()
        options = {"padding": None, "truncation": None, "encode_special_tokens": not match}
    return [tokenizer.encode(text, add_special_tokens=add, **options).ids for text in documents]


def tiktoken_encoding(ranks, pat_str, special_tokens):
    import tiktoken
    from tiktoken.load import load_tiktoken_bpe

    # Otherwise it keeps a copy of the file for ever, by its path.
    with mock.patch.dict(os.environ, TIKTOKEN_CACHE_DIR=""):
        mergeable = load_tiktoken_bpe(str(ranks))
    return tiktoken.Encoding(
        "test", pat_str=pat_str, mergeable_ranks=mergeable, special_tokens=special_tokens
    )


def exported_tiktoken(folder):
    settings = json.loads((folder / "tiktoken.json").read_bytes())
    return tiktoken_encoding(folder / "tokenizer.tiktoken", **settings)


def parallel_lines(shared_data, each):
    files = sorted((shared_data / "parallel").glob("*.txt"))
    return [line for file in files for line in file.read_text("utf-8").split("\n")[:each]]
