"""JSON Lines, parsed by `json` or by the compiled kernel, with the same result."""

import numpy as np

from corpus_pipeline.corpus.formats.batches import Batch, collect, invalid_documents, without
from corpus_pipeline.corpus.formats.json_records import parse_line
from corpus_pipeline.corpus.formats.options import ReadOptions
from corpus_pipeline.corpus.texts import Texts


def read_lines(data: bytes, options: ReadOptions) -> list[Batch]:
    """The reference parser, which also serves files too small to repay loading the kernel."""
    lines = data.split(b"\n")
    parsed = enumerate((parse_line(line, options) for line in lines), 1)
    records = ((number, record) for number, record in parsed if record is not None)
    *most, last = collect(records, options.skip_bad_records)
    return [*most, last._replace(line_ends=len(lines) - 1)]


def read_lines_compiled(data: bytes, options: ReadOptions) -> Batch:
    """Run the kernel, then pass each line that it left undecided to `parse_line`."""
    from corpus_pipeline.corpus.formats import json_kernel as kernel
    from corpus_pipeline.corpus.formats.utf8_kernel import scan_text

    valid, line_ends = scan_text(data)
    field = np.frombuffer(options.text_field.encode(errors="surrogatepass"), np.uint8)
    dots = np.array([-1, *np.flatnonzero(field == ord(".")), len(field)], np.int64)
    out = np.empty(len(data) + kernel.SPARE_BYTES, np.uint8)
    rows = np.empty((line_ends + 1, 3), np.int64)
    kernel.extract_texts(np.frombuffer(data, np.uint8), field, dots, out, rows)
    verdicts, line_starts, ends = rows.T
    starts = np.concatenate([[0], ends[:-1]])
    texts = Texts(out[: ends[-1]], starts, ends)
    if not valid:
        decided = np.flatnonzero(verdicts == kernel.DOCUMENT)
        invalid = invalid_documents(texts.take(decided), options.skip_bad_records)
        verdicts[decided[[index for index, _ in invalid]]] = kernel.UNDECIDED

    bad = {}
    for line in np.flatnonzero(verdicts == kernel.UNDECIDED).tolist():
        stop = line_starts[line + 1] - 1 if line < line_ends else len(data)
        record = parse_line(data[line_starts[line] : stop], options)
        if record is None:
            verdicts[line] = kernel.BLANK
        elif isinstance(record, bytes):
            ends[line] = starts[line] + len(record)
            out[starts[line] : ends[line]] = np.frombuffer(record, np.uint8)
        else:
            bad[line] = record
            if not options.skip_bad_records:
                verdicts[line + 1 :] = kernel.BLANK
                break
    texts.data.flags.writeable = False
    kept = np.flatnonzero(verdicts != kernel.BLANK)
    indices = np.searchsorted(kept, list(bad)).tolist()
    batch = Batch(texts.take(kept), kept + 1, (), line_ends)
    return without(batch, dict(zip(indices, bad.values(), strict=True)))
