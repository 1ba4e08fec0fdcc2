"""One module for each kind of stage: its settings, and a `run` method that calls the libraries.

`base` defines a stage and the job that the engine hands it, `outputs` what it can return, and
`fields` the types of its settings. `registry` finds a kind's class in the folders beside it.
"""
