"""The files that a training writes."""

import json
from collections.abc import Sequence
from pathlib import Path

from corpus_pipeline.files import write_json, write_text
from corpus_pipeline.progress import advance
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.training.phases import Phase, old_encodings


def write_files(
    phases: Sequence[Phase], base: Bpe | None, checkpoint_every: int | None, folder: Path
) -> None:
    """Write the tokenizer, its checkpoints, curve.json and, with a base, new_tokens.json."""
    last, every = phases[-1], checkpoint_every or phases[-1].size
    last.bpe.write(folder)
    sizes = range((phases[0].first_size // every + 1) * every, last.size, every)
    for size in sizes:
        checkpoint = folder / "checkpoints" / str(size)
        checkpoint.mkdir(parents=True)
        _phase_at(phases, size).at(size).write(checkpoint)
        advance(0)  # lets an interrupt through
    _write_curve(phases, sizes, folder)
    if base:
        lines = (f'  "{i}": {json.dumps(ids)}' for i, ids in old_encodings(base, last.bpe).items())
        write_text(folder / "new_tokens.json", "{\n" + ",\n".join(lines) + "\n}\n")


def _write_curve(phases: Sequence[Phase], checkpoints: Sequence[int], folder: Path) -> None:
    """There are points at sizes of two significant digits, at checkpoints and where phases end."""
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
    write_json(folder / "curve.json", {"pattern": phases[0].bpe.pattern.name} | curve)


def _phase_at(phases: Sequence[Phase], size: int) -> Phase:
    return next(phase for phase in phases if size <= phase.size)
