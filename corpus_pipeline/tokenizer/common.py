"""What the formats and the editable forms of a BPE share: reading text, and lists of tokens."""

from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.byte_alphabet import UTF8_BYTES
from corpus_pipeline.tokenizer.spec import check_ids

IdMap = dict[int, int]  # from an id of the tokenizer to its id in the export
Warn = Callable[[str], None]


def read_text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None


def numbered_lines(file: Path) -> Iterator[tuple[int, str]]:
    """Return the lines that are not blank, with their numbers."""
    return ((n, line) for n, line in enumerate(read_text(file).split("\n"), 1) if line.strip())


def token_list(by_id: Mapping[int, bytes | None]) -> list[bytes]:
    """List tokens by id, with `b""` for each id that has none."""
    return [by_id.get(i) or b"" for i in range(max(by_id, default=-1) + 1)]


def checked_tokens(ids: Mapping[bytes, int], file: Path, warn: Warn) -> list[bytes]:
    """List the tokens by id, after checking that no id has two."""
    check_ids(ids, file)
    warn_of_missing_bytes(ids, warn)
    tokens = token_list({i: token for token, i in ids.items()})
    if shared := [i for token, i in ids.items() if tokens[i] != token]:
        raise InputError(f"{file}: two tokens have the id {shared[0]}. Each needs its own.")
    return tokens


def warn_of_missing_bytes(tokens: Container[bytes | None], warn: Warn) -> None:
    if missing := [byte for byte in UTF8_BYTES if bytes([byte]) not in tokens]:
        warn(
            f"{len(missing)} of the 256 bytes have no token (the first is {missing[0]:#04x}), so "
            "encoding leaves them out of the text. Some published tokenizers are made so."
        )
