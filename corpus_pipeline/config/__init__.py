"""From YAML to a validated graph of stages."""
