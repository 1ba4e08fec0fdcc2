"""From raw text to a tokenizer, token files and a report, described by one YAML file."""
