"""`corpus-pipeline validate`."""

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_error, visible
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.units import counted


def command(configs: options.ConfigFiles, overrides: options.Overrides = None) -> None:
    """Check configs without reading any data."""
    from corpus_pipeline.config.loader import load_config
    from corpus_pipeline.config.overrides import parse_overrides

    values, status = parse_overrides(overrides or ()), 0
    for path in configs:
        try:
            config = load_config(path, values)
        except ConfigError as error:
            print_error(error)
            status = error.exit_status
        else:
            size = f"{counted(len(config.stages), 'stage')}, {counted(len(config.checks), 'check')}"
            print(f"{visible(str(path))}: valid ({size})", flush=True)
    raise typer.Exit(status)
