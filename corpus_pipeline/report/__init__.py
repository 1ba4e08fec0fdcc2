"""Rendering a run as HTML and Markdown. The measuring is in `metrics`.

The report stage builds a `summary.Summary` of plain values. `comparison` gathers the scores of
tokenizers on corpora from it, and `limits` holds them to the checks. `findings` says in sentences
what the figures show, and `sections` puts the figures into the tables of `blocks`. `markdown` and
`html` render both. The page's markup is in `templates`, and its drawings are in `figures`.

A stage is known here only by the type of its output and the data that it offers, never by its kind.
"""
