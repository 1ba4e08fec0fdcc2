"""`corpus-pipeline decode`: the text of some ids."""

import json
import re
import sys
from typing import Annotated

import typer

from corpus_pipeline.cli.encode import PatternOption, TokenizerArgument, given_text
from corpus_pipeline.cli.options import AsJson
from corpus_pipeline.cli.output.printing import print_json, visible
from corpus_pipeline.errors import InputError


def command(
    tokenizer: TokenizerArgument,
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IDS",
            help="Ids, separated by spaces or commas. Without them, stdin, which may also hold the "
            "output of encode --json.",
        ),
    ] = None,
    skip_special_tokens: Annotated[
        bool, typer.Option("--skip-special-tokens", help="Leave special tokens out of the text.")
    ] = False,
    as_json: AsJson = False,
    pattern: PatternOption = None,
) -> None:
    """Show the text that some ids stand for."""
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
    from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

    encoder = open_encoder(locate_tokenizer(tokenizer, pattern))
    numbers = _parse_ids(given_text(" ".join(ids) if ids else None, "the ids"))
    text = encoder.decode(numbers, skip_special_tokens)
    if as_json:
        pieces = [encoder.vocabulary.show(i) for i in numbers]
        print_json({"text": text, "ids": numbers, "pieces": pieces})
    elif sys.stdout.isatty():
        print("\n".join(visible(line.expandtabs()) for line in text.split("\n")))
    else:  # a pipe or a file gets the text exactly
        sys.stdout.buffer.write(text.encode())


def _parse_ids(text: str) -> list[int]:
    """Read `1 2`, `1,2`, `[1, 2]`, and a JSON object with `ids`."""
    if text.lstrip().startswith("{"):
        try:
            text = json.dumps(json.loads(text)["ids"])
        except (ValueError, KeyError, RecursionError):
            raise InputError(
                "this is not one JSON object with 'ids', as encode --json prints."
            ) from None
    words = re.findall(r"[^\s,\[\]]+", text)
    for word in words:
        if not re.fullmatch(r"-?\d{1,18}", word):
            raise InputError(
                f"{word[:40]!r} is not an id. Give whole numbers, like 464 3290, "
                "or the output of encode --json."
            )
    return [int(word) for word in words]
