"""`corpus-pipeline validate`."""

import typer

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_error, print_warnings, visible
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.units import counted


def command(
    configs: options.ConfigFiles,
    overrides: options.Overrides = None,
    plugins: options.Plugins = None,
) -> None:
    """Check configs without reading any data."""
    from corpus_pipeline.config.loader import load_config
    from corpus_pipeline.config.overrides import parse_overrides

    values, status = parse_overrides(overrides or ()), 0
    for path in configs:
        try:
            config = load_config(path, values, plugins or ())
        except ConfigError as error:
            print_error(error)
            status = error.exit_status
        else:
            print_warnings(config.warnings)
            size = f"{counted(len(config.stages), 'stage')}, {counted(len(config.checks), 'check')}"
            print(f"{visible(str(path))}: valid ({size})", flush=True)
    raise typer.Exit(status)
