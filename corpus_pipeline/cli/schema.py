"""`corpus-pipeline schema`."""

from corpus_pipeline.cli import options
from corpus_pipeline.cli.output.printing import print_json


def command(plugins: options.Plugins = None) -> None:
    """Print the JSON Schema of configs, for completion in editors."""
    from corpus_pipeline.config.schema import config_schema
    from corpus_pipeline.stages.registry import available_kinds

    print_json(config_schema(available_kinds(plugins or ())))
