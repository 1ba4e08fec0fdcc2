"""The page's drawings, as geometry that templates turn into SVG and HTML.

`plots` chooses the data of each chart, and `charts` scales it to axes. `graph` lays out
the stages, and `colouring` divides a passage into spans by token. `differences` compares two
passages.
"""
