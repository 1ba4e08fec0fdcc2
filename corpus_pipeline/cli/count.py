"""`corpus-pipeline count`: the tokens in some files, streamed and stored nowhere."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from corpus_pipeline.cli.encode import TokenizerArgument
from corpus_pipeline.cli.options import AsJson
from corpus_pipeline.cli.output.printing import print_json, table
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.units import parse_bytes, show_number


def command(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, folder, quoted glob or URL to read.")
    ],
    tokenizer: TokenizerArgument,
    text_field: Annotated[
        str,
        typer.Option("--text-field", metavar="NAME", help="The field or column with the text."),
    ] = "text",
    add_special_tokens: Annotated[
        bool,
        typer.Option("--add-special-tokens", help="Add those that a model puts around a text."),
    ] = False,
    match_special_tokens: Annotated[
        bool,
        typer.Option("--match-special-tokens", help="Read a special token's string as that token."),
    ] = False,
    skip_bad_records: Annotated[
        bool,
        typer.Option("--skip-bad-records", help="Drop a record with no usable text, and go on."),
    ] = False,
    size: Annotated[
        str | None,
        typer.Option("--bytes", metavar="SIZE", help="Count a random sample, such as 100MB."),
    ] = None,
    seed: Annotated[int, typer.Option("--seed", metavar="N", help="The sample's seed.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Count the tokens, documents and bytes in some files."""
    from corpus_pipeline.cli.counting import Stream, count_files
    from corpus_pipeline.corpus.formats.options import ReadOptions
    from corpus_pipeline.corpus.sources.listing import list_files
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
    from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

    budget = None if size is None else _budget(size)
    try:
        files = list_files([_location(data)])
        encoder = open_encoder(
            locate_tokenizer(tokenizer),
            match_special_tokens=match_special_tokens,
            add_special_tokens=add_special_tokens,
        )
        options = ReadOptions(text_field, skip_bad_records=skip_bad_records)
        result = count_files(Stream(files, options), encoder, budget, seed)
    except InputError as error:
        raise InputError(_in_flags(str(error))) from None
    if as_json:
        print_json(result)
    else:
        print(table(_rows(result), right=[1]))


def _budget(size: str) -> int:
    try:
        budget = parse_bytes(size)
    except ValueError as error:
        raise ConfigError(f"--bytes: {error}") from None
    if not 0 < budget < 2**63:
        raise ConfigError(f"--bytes: {size!r} is out of range. Write it like 100MB.")
    return budget


def _location(data: str) -> str:
    from corpus_pipeline.config.locations import anchored
    from corpus_pipeline.config.nodes import Node, Place, Problems

    if not data:
        raise ConfigError("DATA is empty. Give a file, folder, glob or URL.")
    problems = Problems()
    location: str = anchored(Node(data, Place("DATA"), Path.cwd()), "", problems)
    problems.raise_any()
    return location


def _in_flags(message: str) -> str:
    """The readers' remedies name settings of the `load` stage, and few of those are flags."""
    message = message.replace("Set text_field", "Pass --text-field")
    if re.search(r"[Ss]et (format|encoding)\b|under exclude", message):
        return f"{message} That setting needs a config: `init` writes count_tokens.yml."
    return message


def _rows(result: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (key.replace("_", " ") if "." not in key else f"  {key.partition('.')[2]}", show_number(n))
        for key, n in result.items()
        if n or key not in ("dropped", "cut")
    ]
