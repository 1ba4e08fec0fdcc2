"""`corpus-pipeline schema`."""

from corpus_pipeline.cli.output.printing import print_json


def command() -> None:
    """Print the JSON Schema of configs, for completion in editors."""
    from corpus_pipeline.config.schema import config_schema

    print_json(config_schema())
