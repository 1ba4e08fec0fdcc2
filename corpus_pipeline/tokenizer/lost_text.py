"""Text that cannot be recovered from its tokens: bytes with no token, and unknown tokens."""

from typing import NamedTuple

from corpus_pipeline.units import counted


class LostText(NamedTuple):
    """What a tokenizer lost of a text of `bytes` bytes, which it encoded to `tokens` tokens."""

    dropped_bytes: int
    bytes: int
    unknown_tokens: int
    tokens: int

    def metrics(self) -> dict[str, float | None]:
        """Return both losses as shares, which are null when there is nothing to divide by."""
        return {
            "unknown_tokens": self.unknown_tokens / self.tokens if self.tokens else None,
            "lost_bytes": self.dropped_bytes / self.bytes if self.bytes else None,
        }

    def warnings(self) -> list[str]:
        remedy = "To keep all of the text, use a tokenizer that has a token for every byte."
        warnings = []
        if self.dropped_bytes:
            warnings.append(
                f"the tokenizer has no token for {_part(self.dropped_bytes, self.bytes, 'byte')}, "
                f"and leaves that text out. {remedy}"
            )
        if self.unknown_tokens:
            warnings.append(
                f"the unknown token makes up {_part(self.unknown_tokens, self.tokens, 'token')}, "
                f"and the text that it stands for is lost. {remedy}"
            )
        return warnings


def _part(part: int, whole: int, unit: str) -> str:
    share = f"{part / whole:.2%}" if part * 10_000 >= whole else "under 0.01%"
    return f"{part:,} of {counted(whole, unit)} ({share})"
