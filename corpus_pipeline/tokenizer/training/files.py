"""The files that stand beside a trained tokenizer. Its training had one phase or more."""

import json
from collections.abc import Sequence
from pathlib import Path

from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.training.phases import Growth, old_spellings


def write_checkpoints(phases: Sequence[Growth], every: int | None, folder: Path) -> list[int]:
    """Gives their sizes: the multiples of `every` between the first size and the last."""
    if not every:
        return []
    sizes = range((phases[0].first_size // every + 1) * every, phases[-1].size, every)
    for size in sizes:
        checkpoint = folder / "checkpoints" / str(size)
        checkpoint.mkdir(parents=True)
        _phase_at(phases, size).at(size).write(checkpoint)
        advance(0)  # gives an interrupt its chance
    return list(sizes)


def write_curve(phases: Sequence[Growth], checkpoints: Sequence[int], folder: Path) -> None:
    """Points stand at sizes of two significant digits, at checkpoints and at each phase's ends."""
    first, last = phases[0].first_size, phases[-1].size
    rounded = (digits * 10**power for power in range(1, 6) for digits in range(10, 100))
    marked = {first, *checkpoints, *(phase.size for phase in phases)}
    sizes = sorted(marked.union(size for size in rounded if first < size < last))
    tokens, ratios = [], []
    for size in sizes:
        phase = _phase_at(phases, size)
        tokens.append(count := int(phase.text_tokens[size - phase.first_size]))
        ratios.append(phase.text_bytes / count if count else None)
    curve = {"vocab_size": sizes, "tokens": tokens, "bytes_per_token": ratios}
    write_json(folder / "curve.json", curve)


def write_new_tokens(base: ByteBpe, grown: ByteBpe, folder: Path) -> None:
    """One line for each new token: its id, and the base's ids that spell it."""
    lines = (f'  "{i}": {json.dumps(ids)}' for i, ids in old_spellings(base, grown).items())
    write_text(folder / "new_tokens.json", "{\n" + ",\n".join(lines) + "\n}\n")


def _phase_at(phases: Sequence[Growth], size: int) -> Growth:
    return next(phase for phase in phases if size <= phase.size)
