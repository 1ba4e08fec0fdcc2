"""From a list of files to documents, in parallel and in source order.

`units` divides the files into units of work. `reading` reads one unit, with the parser that
`parsing` chooses. `driver` passes each unit's documents to a consumer, and adds up the units'
results in order. For `load` the consumer is `storing`, which writes shards; the `count` command has
its own. If the text is not stored, `rereading` parses it again for each stage that needs it.
"""
