"""JSON Lines, read plainly or by compiled code, with the same result."""

import numpy as np

from corpus_pipeline.corpus.formats.batches import (
    Bad,
    Batch,
    collect,
    invalid_documents,
    without,
)
from corpus_pipeline.corpus.formats.json_records import parse_line
from corpus_pipeline.corpus.sources.files import ReadOptions
from corpus_pipeline.corpus.texts import Texts


def read_lines(data: bytes, options: ReadOptions) -> list[Batch]:
    lines = data.split(b"\n")
    parsed = enumerate((parse_line(line, options) for line in lines), 1)
    records = ((number, record) for number, record in parsed if record is not None)
    *most, last = collect(records, options.skip_bad_records)
    return [*most, last._replace(line_ends=len(lines) - 1)]


def read_lines_compiled(data: bytes, options: ReadOptions) -> Batch:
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

    bad: dict[int, Bad] = {}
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
    places = np.searchsorted(kept, list(bad)).tolist()
    faults = {place: (line + 1, bad[line]) for place, line in zip(places, bad, strict=True)}
    return without(Batch(texts.take(kept), kept + 1, (), line_ends), faults)
