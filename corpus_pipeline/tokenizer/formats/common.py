"""What the readers and writers of the plain BPE formats share."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.byte_bpe import token_list
from corpus_pipeline.tokenizer.spec import check_ids

IdMap = dict[int, int]  # from an id of the tokenizer to its id in the export
Warn = Callable[[str], None]


def numbered_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Return the lines that are not blank, with their numbers."""
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def checked_tokens(ids: Mapping[bytes, int], file: Path) -> list[bytes]:
    """List the tokens by id, after checking that every byte has a token and no id has two."""
    check_ids(ids, file)
    # Hugging Face `tokenizers` silently drops a byte that has no token.
    unused_by_utf8 = {0xC0, 0xC1, *range(0xF5, 0x100)}
    if missing := [b for b in range(256) if b not in unused_by_utf8 and bytes([b]) not in ids]:
        raise InputError(
            f"{file}: {len(missing)} of the 256 bytes have no token (the first is "
            f"{missing[0]:#04x}), so text would be lost. Is the file whole, and a byte-level BPE?"
        )
    tokens = token_list({i: token for token, i in ids.items()})
    if shared := [i for token, i in ids.items() if tokens[i] != token]:
        raise InputError(f"{file}: two tokens have the id {shared[0]}. Each needs its own.")
    return tokens
