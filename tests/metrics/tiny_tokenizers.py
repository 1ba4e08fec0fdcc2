"""Tokenizers small enough to work out on paper, as files and as stages."""

from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.spec import added_token, write_spec


def byte_bpe(folder, *merges, special=(), normalize=None):
    """The 256 bytes, then a token for each `(left, right)`, then the special tokens."""
    tokens, pairs = [bytes([byte]) for byte in range(256)], []
    for left, right in merges:
        pairs.append((tokens.index(left), tokens.index(right)))
        tokens.append(left + right)
    special_ids = {name: len(tokens) + n for n, name in enumerate(special)}
    tokens += [name.encode() for name in special]
    folder.mkdir()
    ByteBpe(tokens, pairs, special_ids, Pattern.named("o200k"), normalize).write(folder)
    return {"kind": "load_tokenizer", "path": str(folder)}


def word_piece(folder, *pieces):
    """Like BERT's: it lowercases, and a word outside its vocabulary is `[UNK]`."""
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {piece: i for i, piece in enumerate(["[UNK]", *pieces])},
    }
    return _write(
        folder,
        model,
        added_tokens=[added_token("[UNK]", 0)],
        normalizer={"type": "Lowercase"},
        pre_tokenizer={"type": "WhitespaceSplit"},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": False},
    )


def space_prepending(folder):
    """Like Llama 2's: it puts `▁` before any text. `▁a` and `▁b` are its only merges."""
    vocab = {piece: i for i, piece in enumerate(["▁", "a", "b", "▁a", "▁b"])}
    model = {"type": "BPE", "vocab": vocab, "merges": [["▁", "a"], ["▁", "b"]]}
    steps = [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]
    return _write(folder, model, normalizer={"type": "Sequence", "normalizers": steps})


def _write(folder, model, **parts):
    blank = dict.fromkeys(["normalizer", "pre_tokenizer", "post_processor", "decoder"])
    folder.mkdir()
    write_spec({"version": "1.0", "added_tokens": [], **blank, **parts, "model": model}, folder)
    return {"kind": "load_tokenizer", "path": str(folder)}
