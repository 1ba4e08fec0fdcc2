"""The `corpus-pipeline` command: its subcommands, and how each way of ending is reported."""

import io
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from corpus_pipeline.cli.output.printing import print_error
from corpus_pipeline.engine.display import messages_on_stderr
from corpus_pipeline.engine.failed_checks import failed_check_warnings
from corpus_pipeline.engine.failures import explained
from corpus_pipeline.errors import PipelineError

log = logging.getLogger(__name__)

# Each is the function `command` in the module of its name.
COMMANDS = (
    *("init", "run", "validate", "plan", "schema"),
    *("rerun", "verify", "diff", "gc"),
    *("count", "inspect", "encode", "decode"),
)


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Slurm and CI services stop a job with SIGTERM.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_common_options)
    chosen = [name for name in COMMANDS if sys.argv[1:2] == [name]]
    for name in chosen or COMMANDS:
        command = import_module(f"corpus_pipeline.cli.{name}").command
        app.command(name, short_help=command.__doc__.splitlines()[0])(_reporting_errors(command))
    app(prog_name="corpus-pipeline")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("corpus-pipeline", version("corpus-pipeline"))
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From raw text to a tokenizer, token files and a report, described by one YAML file.

    Exit status: 0 success, 1 a check or comparison failed, 2 bad config or usage, 3 bad input or
    a failed stage, 130 interrupted.
    """


def _reporting_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: object) -> None:
        try:
            with messages_on_stderr(quiet=bool(arguments.get("quiet"))), explained():
                try:
                    try:
                        for warning in failed_check_warnings(_possible_paths(arguments)):
                            log.warning("%s", warning)
                        command(**arguments)
                    finally:
                        sys.stdout.flush()
                except BrokenPipeError:  # as in `| head`
                    _leave(128 + 13)
        except PipelineError as error:
            print_error(error)
            try:
                sys.stdout.flush()
            except OSError:  # Python would try again at exit, and print a traceback
                _leave(error.exit_status)
            raise typer.Exit(error.exit_status) from None
        except KeyboardInterrupt:
            print("\nInterrupted.", file=sys.stderr)
            _leave(130)

    return run


def _possible_paths(arguments: dict[str, object]) -> list[str | Path]:
    values = [item for v in arguments.values() for item in (v if isinstance(v, list) else [v])]
    return [value for value in values if isinstance(value, str | Path)]


def _leave(status: int) -> NoReturn:
    """Exit without waiting for threads, which may be deep in a kernel."""
    for stream in (sys.stderr, sys.stdout):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
