"""Rendering a run as HTML and Markdown. The measuring is in `metrics`.

The report stage builds a `summary.Summary` of plain values. `comparison` gathers the scores of
tokenizers on corpora from it, and `recommendation` says which tokenizer to use. `sections`
puts these into the tables of `blocks`, which `markdown` and `html` both render. The page's markup
is in `templates`, and its drawings are in `figures`.

A stage is known here only by the type of its output and the data that it offers, never by its kind.
"""
