"""How a config names a stage's outputs and metrics."""


def stage_of(reference: str) -> str:
    """The output `parts.train` and the metric `parts.bytes` belong to the stage `parts`."""
    return reference.partition(".")[0]
