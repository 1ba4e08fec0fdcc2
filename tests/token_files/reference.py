"""Token files made the slow and obvious way, and tokenizers whose ids are easy to predict."""

import json
import struct

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_alphabet import to_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe

BOS, EOD = 256, 257
CODES = {"B": 1, "b": 2, "h": 3, "i": 4, "q": 5, "d": 6, "f": 7, "H": 8, "I": 9, "Q": 10}


def pack(kind, values):
    return struct.pack(f"<{len(values)}{kind}", *values)


def indexed_bytes(documents, kind="H", *, fairseq=False, modes=None):
    """The .bin and the .idx for documents, each a list of sequences."""
    lengths, offsets, boundaries, data = [], [], [0], b""
    for document in documents:
        for sequence in document:
            lengths.append(len(sequence))
            offsets.append(len(data))
            data += pack(kind, sequence)
        boundaries.append(len(lengths))
    index = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, CODES[kind], len(lengths))
    index += b"" if fairseq else pack("Q", [len(boundaries)])
    index += pack("i", lengths) + pack("q", offsets)
    index += b"" if fairseq else pack("q", boundaries) + pack("b", modes or [])
    return data, index


def write_indexed(prefix, documents, kind="H", **options):
    data, index = indexed_bytes(documents, kind, **options)
    prefix.with_name(prefix.name + ".bin").write_bytes(data)
    prefix.with_name(prefix.name + ".idx").write_bytes(index)
    return prefix


def llmc_bytes(ids, kind="H"):
    magic, version = (20240520, 1) if kind == "H" else (20240801, 7)
    return pack("i", [magic, version, len(ids)] + [0] * 253) + pack(kind, ids)


def byte_tokenizer(folder, specials=("<s>", "</s>")):
    """A text's ids are its UTF-8 bytes; the special tokens follow from 256."""
    folder.mkdir(exist_ok=True)
    tokens = [bytes([byte]) for byte in range(256)] + [name.encode() for name in specials]
    special_ids = {name: 256 + i for i, name in enumerate(specials)}
    ByteBpe(tokens, [], special_ids, Pattern.named("gpt2")).write(folder)
    return {"kind": "load_tokenizer", "path": str(folder)}


def tokenizer_without(byte, folder):
    """As `byte_tokenizer`, but this byte has no token, so it is dropped from a text."""
    stage = byte_tokenizer(folder)
    spec = json.loads((folder / "tokenizer.json").read_text())
    spec["model"]["vocab"]["unused"] = spec["model"]["vocab"].pop(to_byte_level(byte))
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return stage


def word_tokenizer(folder, size):
    """The word `w7` is id 7, `</s>` is the last id, and white space gives no tokens."""
    vocab = {f"w{i}": i for i in range(size - 1)} | {"</s>": size - 1}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    spec = {
        "version": "1.0",
        "added_tokens": [{"id": size - 1, "content": "</s>", "special": True, **flags}],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "w0"},
    }
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return {"kind": "load_tokenizer", "path": str(folder)}
