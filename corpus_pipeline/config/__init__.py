"""From YAML to a validated graph of stages. `loader` drives these steps, and reads no data.

`yaml_text` parses the file into `nodes` that know their line. `overrides` applies `--set`,
`variables` fills in `${name}`, and `families` expands `for_each`. `graph` then links the stages,
with `locations` for paths and `settings` for each stage's model, and `checks` reads the checks.
`recording` writes a config back for the run directory, and `schema` describes configs to editors.
"""
