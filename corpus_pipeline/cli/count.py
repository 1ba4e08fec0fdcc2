"""`corpus-pipeline count`: the tokens in some files, streamed and stored nowhere."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corpus_pipeline.cli.encode import PatternOption, TokenizerArgument
from corpus_pipeline.cli.options import AsJson
from corpus_pipeline.cli.output.printing import print_json, table
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.units import parse_bytes, show_number

if TYPE_CHECKING:
    from corpus_pipeline.stages.corpus.load import Load

_SETTINGS = "text_field records_field columns quoting format encoding exclude allow_duplicate_files"

log = logging.getLogger(__name__)


def _reading(metavar: str, help: str) -> Any:
    """An option that has the name and the meaning of a setting of `load`."""
    return typer.Option(metavar=metavar, help=help, show_default=False, rich_help_panel="Reading")


def command(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="A file, folder, quoted glob or URL to read.")
    ],
    tokenizer: TokenizerArgument,
    text_field: Annotated[
        list[str] | None,
        _reading("NAME", "The field or column with the text (text). Repeat it to join several."),
    ] = None,
    text_separator: Annotated[
        str, _reading("TEXT", "What joins the strings of one record (a line feed).")
    ] = "\n",
    records_field: Annotated[
        str | None, _reading("NAME", "The list or mapping that holds a JSON file's records.")
    ] = None,
    columns: Annotated[
        str | None, _reading("A,B", "The column names of a table with no header.")
    ] = None,
    quoting: Annotated[
        str | None, _reading("double|backslash|none", "How a table uses quotes.")
    ] = None,
    format: Annotated[
        str | None, _reading("NAME", "By default, each file's suffix decides.")
    ] = None,
    encoding: Annotated[str, _reading("NAME", "The files' character encoding (utf-8).")] = "utf-8",
    exclude: Annotated[
        list[str] | None, _reading("GLOB", "Files or folders to leave out. May be repeated.")
    ] = None,
    allow_duplicate_files: Annotated[
        bool,
        typer.Option("--allow-duplicate-files", help="Read files that seem to be copies too."),
    ] = False,
    pattern: PatternOption = None,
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
    from corpus_pipeline.cli.counting import count_files
    from corpus_pipeline.reading.sources.listing import find_files
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
    from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

    budget = None if size is None else _budget(size)
    load = _as_load_stage(
        path=_location(data),
        text_field=text_field,
        text_separator=text_separator,
        records_field=records_field,
        columns=columns and [name.strip() for name in columns.split(",")],
        quoting=quoting,
        format=format,
        encoding=encoding,
        exclude=exclude,
        on_bad_record="skip" if skip_bad_records else "error",
    )
    try:
        files, skipped, warnings = find_files(
            load.path, load.exclude, load.format, allow_duplicate_files, load.holds_no_text
        )
        for warning in warnings:
            log.warning("%s", _with_options(warning))
        encoder = open_encoder(
            locate_tokenizer(tokenizer, pattern),
            match_special_tokens=match_special_tokens,
            add_special_tokens=add_special_tokens,
        )
        result, warnings = count_files(files, load.read_options(), encoder, budget, seed)
    except InputError as error:
        raise InputError(_with_options(str(error))) from None
    for warning in warnings:
        log.warning("%s", _with_options(warning))
    result["skipped_files"] = len(skipped)
    if as_json:
        print_json(result)
    else:
        print(table(_rows(result), right=[1]))


def _as_load_stage(**settings: Any) -> "Load":
    """The reading options are checked as the settings of a `load` stage."""
    from pydantic import ValidationError

    from corpus_pipeline.stages.corpus.load import Load

    try:
        return Load(kind="load", **{key: v for key, v in settings.items() if v is not None})
    except ValidationError as errors:
        error = errors.errors()[0]
        flag = f"--{str(error['loc'][0]).replace('_', '-')}: " if error["loc"] else "--"
        raise ConfigError(flag + error["msg"].removeprefix("Value error, ")) from None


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


def _with_options(message: str) -> str:
    """Add the options that stand for the settings of `load` that a message names."""
    options = [f"--{name.replace('_', '-')}" for name in _SETTINGS.split() if name in message]
    return f"{message} (Options here: {', '.join(options)}.)" if options else message


def _rows(result: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (key.replace("_", " ") if "." not in key else f"  {key.partition('.')[2]}", show_number(n))
        for key, n in result.items()
        if n or key not in ("dropped", "cut", "skipped_files", "unknown_tokens", "lost_bytes")
    ]
