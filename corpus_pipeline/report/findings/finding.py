"""The base of all findings, and the phrases that they share."""

from abc import ABC, abstractmethod

from corpus_pipeline.report.formats import show_share


class Finding(ABC):
    @abstractmethod
    def sentence(self) -> str:
        """Return the claim, with names between backticks."""


def compared(ratio: float, other: str, *, compute: bool = False) -> str:
    """Put a ratio into words, as in "12.0% fewer tokens than `gpt2`"."""
    if ratio == 1:
        return f"{'as much compute' if compute else 'as many tokens'} as `{other}`"
    less, unit = ("less", "compute") if compute else ("fewer", "tokens")
    return f"{show_share(abs(1 - ratio))} {less if ratio < 1 else 'more'} {unit} than `{other}`"
