"""From a list of files to documents, in parallel and in source order.

`units` divides the files into units of work, and `reading` reads one. `driver` has them all read
and adds up their `summary`. `load` passes each batch to `storing`, and the `count` command counts
it. If the text is not stored, `rereading` parses it again for each stage that needs it.
"""
