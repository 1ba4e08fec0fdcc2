"""The `inspect` command."""

import logging
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from corpus_pipeline.cli.encode import PatternOption
from corpus_pipeline.cli.output.audit_text import audit_text
from corpus_pipeline.cli.output.inspect_text import dataset_text, tokenizer_text
from corpus_pipeline.cli.output.printing import print_json
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.token_files.formats.id_types import BareType, TokenFormat
from corpus_pipeline.token_files.paths import (
    COUNTS_FILE,
    SUFFIXES,
    find_datasets,
    refuse_merged_copies,
)
from corpus_pipeline.tokenizer.files import NAMES, is_hub_name
from corpus_pipeline.tokenizer.lost_text import LostText
from corpus_pipeline.units import listed

log = logging.getLogger(__name__)


def _number(help: str, minimum: int = 0) -> Any:
    return typer.Option(min=minimum, metavar="N", help=help)


def command(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH",
            help="Token files (a prefix, file, folder or glob), a tokenizer (a file, folder "
            "or Hub name), or a run directory.",
        ),
    ],
    start_index: Annotated[int, _number("The first sequence to show.")] = 0,
    num_samples: Annotated[int, _number("How many sequences to show.")] = 5,
    max_token_ids: Annotated[int, _number("Ids to show of each.")] = 80,
    max_text_chars: Annotated[int, _number("Characters of text to show of each.")] = 1000,
    tokenizer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Decode with this file, folder or Hub name.")
    ] = None,
    pattern: PatternOption = None,
    skip_special_tokens: Annotated[
        bool, typer.Option("--skip-special-tokens", help="Leave special tokens out of the text.")
    ] = False,
    eod_token_id: Annotated[int | None, _number("List where each sequence has this id.")] = None,
    vocab_size: Annotated[
        int | None, _number("Read every id, and exit 1 unless all are below it.", minimum=1)
    ] = None,
    format: Annotated[
        TokenFormat | None, typer.Option(help="Needed for nanogpt, which has no header.")
    ] = None,
    dtype: Annotated[
        BareType | None, typer.Option(help="The type of the ids in a file with no header.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Summarise token files and show some sequences, audit a tokenizer, or summarise a run."""
    place = Path(path).expanduser()
    token_options = tokenizer, eod_token_id, vocab_size, format, dtype
    asks_for_tokens = any(option is not None for option in token_options)
    if not asks_for_tokens and (place / "manifest.json").is_file() and not _holds_tokens(place):
        from corpus_pipeline.cli.output.summary import print_run

        print_run(place, as_json=as_json)
        return
    is_stage = (place / "metrics.json").is_file() and (place / "../manifest.json").is_file()
    exported = any(place.glob("*.tiktoken")) or (place / "pairs.json").is_file()
    if is_stage and not (_holds_tokens(place) or _holds_tokenizer(place) or exported):
        raise InputError(
            f"{path}: this stage wrote neither token files nor a tokenizer. Read its metrics.json, "
            "or inspect the run directory above it."
        )
    if not asks_for_tokens and _is_tokenizer(path, place):
        from corpus_pipeline.metrics.audit import audit
        from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer
        from corpus_pipeline.tokenizer.summary import summarize

        file = locate_tokenizer(path, pattern)
        found = summarize(file) | audit(file)
        _print(found, lambda facts: f"{tokenizer_text(facts)}\n\n{audit_text(facts)}", as_json)
        _warn_of_dropped_characters(file)
        return

    from corpus_pipeline.token_files.inspection import View, describe
    from corpus_pipeline.token_files.reader import open_tokens

    files, opened = find_datasets(place), partial(open_tokens, format=format, dtype=dtype)
    refuse_merged_copies(files)
    decoding = _decoding(tokenizer, pattern, skip_special_tokens)
    view = View(start_index, num_samples, max_token_ids, max_text_chars, eod_token_id, *decoding)
    found = describe(map(opened, files), view)
    if vocab_size is not None:
        found |= _check_ids(files, opened, vocab_size)
    _print(found, dataset_text, as_json)
    unknown, shown = (
        sum(sample.get(key, 0) for sample in found["samples"])
        for key in ("unknown_count", "length")
    )
    for warning in LostText(0, 0, unknown, shown).warnings():
        log.warning("in the sequences shown, %s", warning)
    if found.get("ids_outside"):
        raise typer.Exit(1)


def _holds_tokens(folder: Path) -> bool:
    globs = "*.bin", "*.idx", "*.npy", "tokens-*.parquet"
    return any(file.name != COUNTS_FILE for glob in globs for file in folder.glob(glob))


def _holds_tokenizer(folder: Path) -> bool:
    return any((folder / known).is_file() for known in NAMES)


def _is_tokenizer(name: str, place: Path) -> bool:
    if place.suffix in SUFFIXES or any(Path(f"{place}{s}").is_file() for s in SUFFIXES):
        return False
    if place.is_dir():  # a model's folder may keep its weights in a .bin
        return not any(place.glob("*.idx")) and (
            _holds_tokenizer(place) or not _holds_tokens(place)
        )
    if place.exists() or place.suffix == ".json":
        return True
    # `data/tokns` is far more likely a typo than a repository on the Hub.
    if "/" in name and place.parent.is_dir():
        return False
    typo = get_close_matches(name, [file.stem for file in Path().glob("*.bin")])
    return is_hub_name(name.partition("@")[0]) and not typo


def _warn_of_dropped_characters(file: Path) -> None:
    from corpus_pipeline.corpus.texts import Texts
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder

    # Between them, these characters hold every byte that UTF-8 can.
    codes = [*range(0x801), *range(0x1000, 0x11000, 0x1000), *range(0x40000, 0x110000, 0x40000)]
    dropped = open_encoder(file).dropped_bytes(Texts.of(map(chr, codes))).nonzero()[0]
    if len(dropped):
        examples = listed(f"U+{codes[index]:04X}" for index in dropped[:3])
        log.warning(
            "the tokenizer drops characters that it has no token for, such as %s.", examples
        )


def _decoding(
    tokenizer: str | None, pattern: str | None, skip_special_tokens: bool
) -> tuple[Callable[[Any], str] | None, int | None]:
    """Return the function that decodes ids, and the id of the unknown token."""
    if tokenizer is None:
        if skip_special_tokens or pattern:
            flag = "--pattern" if pattern else "--skip-special-tokens"
            raise ConfigError(f"{flag} applies to decoded text. Add --tokenizer.")
        return None, None
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
    from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

    encoder = open_encoder(locate_tokenizer(tokenizer, pattern))
    decode = partial(encoder.decode, skip_special_tokens=skip_special_tokens)
    return decode, encoder.vocabulary.unknown_id


def _check_ids(files: list[Path], opened: Callable[[Path], Any], vocab_size: int) -> dict[str, Any]:
    from corpus_pipeline.engine.display import progress_bar
    from corpus_pipeline.progress import listening
    from corpus_pipeline.token_files.inspection import check_ids

    size = sum(file.stat().st_size for file in files)
    with progress_bar("checking ids", size) as advance, listening(advance):
        return check_ids(map(opened, files), vocab_size)


def _print(found: dict[str, Any], as_text: Callable[[dict[str, Any]], str], as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        print(as_text(found))
