"""`corpus-pipeline encode`: a text's ids and tokens."""

import codecs
import os
import sys
import unicodedata
from typing import Annotated

import typer

from corpus_pipeline.cli.options import AsJson
from corpus_pipeline.cli.output.printing import print_json, print_warnings, table
from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.tokenizer.lost_text import LostText
from corpus_pipeline.units import counted

TokenizerArgument = Annotated[
    str,
    typer.Argument(
        metavar="TOKENIZER",
        help="A file, a folder, or a name on the Hugging Face Hub.",
        show_default=False,
    ),
]


PatternOption = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="PATTERN",
        help="For a file that holds none, such as a rank file: a name like cl100k, or a regex.",
    ),
]


def command(
    tokenizer: TokenizerArgument,
    text: Annotated[
        str | None,
        typer.Argument(metavar="TEXT", help="The text. Without it, all of stdin, as it is."),
    ] = None,
    add_special_tokens: Annotated[
        bool,
        typer.Option("--add-special-tokens", help="Add those that a model puts around a text."),
    ] = False,
    match_special_tokens: Annotated[
        bool,
        typer.Option("--match-special-tokens", help="Read a special token's string as that token."),
    ] = False,
    as_json: AsJson = False,
    pattern: PatternOption = None,
) -> None:
    """Show the ids and tokens of a text."""
    from corpus_pipeline.corpus.texts import Texts
    from corpus_pipeline.tokenizer.encoders.encoder import open_encoder
    from corpus_pipeline.tokenizer.formats.locate import locate_tokenizer

    encoder = open_encoder(
        locate_tokenizer(tokenizer, pattern),
        match_special_tokens=match_special_tokens,
        add_special_tokens=add_special_tokens,
    )
    texts = Texts.of([given_text(text, "the text")])
    ids = encoder.reference.encode(texts, lambda _: "the text")[0].tolist()
    dropped = int(encoder.dropped_bytes(texts)[0])
    unknown = ids.count(encoder.vocabulary.unknown_id)
    print_warnings(LostText(dropped, int(texts.sizes[0]), unknown, len(ids)).warnings())
    shown = {i: encoder.vocabulary.show(i) for i in set(ids)}
    if as_json:
        print_json({"tokens": len(ids), "ids": ids, "pieces": [shown[i] for i in ids]})
        return
    notes = _completed_characters([encoder.vocabulary.token_bytes(i) for i in ids])
    rows = [
        (i, f'"{_with_dotted_circle(shown[i])}"', note) for i, note in zip(ids, notes, strict=True)
    ]
    print(table([("id", "piece", "completes" if any(notes) else ""), *rows], right=[0]))
    print(f"\n{counted(len(ids), 'token')}:", *ids)


def given_text(argument: str | None, what: str) -> str:
    """Return the argument, or else stdin. `what` names it in messages."""
    from_stdin = argument in (None, "-")
    if argument is None and sys.stdin.isatty():
        raise ConfigError(f"give {what} after the tokenizer, or on stdin.")
    data = sys.stdin.buffer.read() if from_stdin else os.fsencode(argument or "")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{'stdin' if from_stdin else what}: byte {error.start} "
            f"({error.object[error.start]:#04x}) is not UTF-8. Convert it, with iconv for one."
        ) from None


def _with_dotted_circle(token: str) -> str:
    """A vowel sign at the start would join the quote, so it gets the usual dotted circle."""
    head = token.removeprefix("##")
    is_mark = head and unicodedata.category(head[0]).startswith("M")
    return f"{token.removesuffix(head)}\N{DOTTED CIRCLE}{head}" if is_mark else token


def _completed_characters(tokens: list[bytes]) -> list[str]:
    """For each token, return the character that it completes, if an earlier token began it."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    notes = []
    for token in tokens:
        begun = decoder.getstate()[0]
        text = decoder.decode(token)
        notes.append(_with_dotted_circle(text[:1]) if begun else "")
    return notes
