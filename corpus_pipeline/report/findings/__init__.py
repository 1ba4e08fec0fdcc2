"""What a report says in sentences.

A finding is a typed value whose fields are names and figures from the tables. Its sentence is made
from those fields alone, so a test can hold every claim against the metrics. Names stand between
backticks, which both renderers set as code.

`recommendation` chooses a tokenizer, with the findings of `reasons` and `cautions`. `results` has
the one sentence for a balancing, an extension, an inferred mixture or a curation, and `opening`
puts all these in order.
"""
