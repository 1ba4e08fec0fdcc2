"""The statistics of `annotate`. A share of nothing is 0, and a mean or a script of nothing null."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpus_pipeline.compiled.intrinsics import get, put
from corpus_pipeline.compiled.jit import inline, lean_kernel, read_only
from corpus_pipeline.corpus.fields import label_column, number_column
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation.characters import CODE_POINTS, WHOLE, having, read_character
from corpus_pipeline.curation.repetition import (
    Counts,
    Indices,
    absorb,
    empty_slots,
    find_firsts,
    repeated_characters,
)
from corpus_pipeline.curation.scripts import SCRIPTS, letters_by_script
from corpus_pipeline.curation.statistic_names import NGRAM_SHARES
from corpus_pipeline.curation.stop_words import StopWords
from corpus_pipeline.curation.words import BATCH_BYTES, split_words
from corpus_pipeline.progress import advance

# A character's entry has these flags, and above them 1 plus its script's index if it is a letter.
_LETTER, _SPACE, _TERMINAL, _MAY_FOLLOW_TERMINAL = 1, 2, 4, 8
_SCRIPT_SHIFT = 4
_LINE_FEED = 10


class _Tally(NamedTuple):
    """Counts for each document. A part lies between white space, and a line is not blank."""

    letters: Counts
    script: Counts  # the index of the commonest
    script_letters: Counts
    parts: Counts
    parts_with_letter: Counts
    lines: Counts
    duplicate_lines: Counts
    finished_lines: Counts


def measure(texts: Texts, stop_words: Sequence[str] = ()) -> pa.Table:
    """Return a column for each of `statistic_names.NAMES`, and a row for each document."""
    tallies = np.zeros((len(_Tally._fields), len(texts)), np.int64)
    quarters, characters, stops = np.zeros((3, len(texts)), np.int64)
    repeated = np.zeros((len(texts), len(NGRAM_SHARES)), np.int64)
    wanted = StopWords.of(stop_words)
    for rows in texts.batches(BATCH_BYTES):
        batch = texts.take(rows)
        _tally(batch, _Tally(*tallies[:, rows]))
        words = split_words(batch)
        quarters[rows], stops[rows] = words.quarters_per_document(), wanted.count_in(words)
        characters[rows], repeated[rows] = repeated_characters(words)
        advance(int(batch.sizes.sum()))
    tally, word_counts = _Tally(*tallies), -(-quarters // WHOLE)
    columns = {
        "words": number_column(word_counts),
        "mean_word_length": number_column(characters / np.maximum(word_counts, 1), quarters > 0),
        "script": label_column(SCRIPTS, np.where(tally.letters > 0, tally.script, -1)),
        "script_share": _share(tally.script_letters, tally.letters),
        "alphabetic_share": _share(tally.parts_with_letter, tally.parts),
        "stop_words": number_column(stops),
        "lines": number_column(tally.lines),
        "duplicate_line_share": _share(tally.duplicate_lines, tally.lines),
        "finished_line_share": _share(tally.finished_lines, tally.lines),
        **{name: _share(repeated[:, n], characters) for n, name in enumerate(NGRAM_SHARES)},
    }
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _share(part: Counts, whole: Counts) -> pa.Array:
    return number_column(part / np.maximum(whole, 1))


@cache
def _entries() -> NDArray[np.uint16]:
    table = np.zeros(CODE_POINTS, np.uint16)
    for script, letters in letters_by_script():
        table[letters] = script + 1 << _SCRIPT_SHIFT | _LETTER
    table[having(r"\s")] |= _SPACE
    table[having(r"\p{Sentence_Terminal}")] |= _TERMINAL
    table[having(r"\s\p{Pe}\p{Pf}\p{Quotation_Mark}\p{Cf}")] |= _MAY_FOLLOW_TERMINAL
    return read_only(table)


def _tally(texts: Texts, tally: _Tally) -> None:
    most_lines = int(texts.sizes.max()) // 2 + 1  # untouched pages cost nothing
    lines = np.empty(most_lines, np.int64), np.empty(most_lines, np.uint32), empty_slots(most_lines)
    data, starts, ends = read_only(texts.data), read_only(texts.starts), read_only(texts.ends)
    _count(data, starts, ends, _entries(), np.zeros(len(SCRIPTS) + 1, np.int64), lines, tally)


@lean_kernel
def _count(
    data: NDArray[np.uint8],
    starts: Counts,
    ends: Counts,
    table: NDArray[np.uint16],
    by_script: Counts,
    scratch: tuple[Counts, Indices, Indices],
    tally: _Tally,
) -> None:
    """Go through each line with arithmetic on flags, since a branch would miss at every word.

    `running` hashes the line from its first character that is not white space, and `hashed` is
    what that was at the last such character.
    """
    hashes, firsts, slots = scratch
    for document in range(len(starts)):
        at, end = starts[document], ends[document]
        parts = parts_with_letter = lines = finished_lines = 0
        while at < end:
            running = hashed = started = in_part = has_letter = finished = 0
            while at < end:
                code, at = read_character(data, at)
                if code == _LINE_FEED:
                    break
                entry = get(table, code)
                put(by_script, entry >> _SCRIPT_SHIFT, get(by_script, entry >> _SCRIPT_SHIFT) + 1)
                visible, letter = (~entry & _SPACE) >> 1, entry & _LETTER
                parts += visible & ~in_part
                parts_with_letter += letter & ~has_letter
                in_part, has_letter = visible, (has_letter | letter) & visible
                started |= visible
                running = absorb(running, code) & -started
                hashed ^= (hashed ^ running) & -visible
                finished = entry & _TERMINAL | finished & (entry & _MAY_FOLLOW_TERMINAL) >> 1
            if started:
                put(hashes, lines, hashed)
                lines, finished_lines = lines + 1, finished_lines + (finished > 0)
        find_firsts(hashes, lines, slots, firsts)
        for line in range(lines):
            tally.duplicate_lines[document] += get(firsts, line) != line
        tally.parts[document], tally.parts_with_letter[document] = parts, parts_with_letter
        tally.lines[document], tally.finished_lines[document] = lines, finished_lines
        _take_scripts(by_script, tally, document)


@inline
def _take_scripts(by_script: Counts, tally: _Tally, document: int) -> None:
    """Record the commonest script, and clear the counts for the next document."""
    letters = most = 0
    for script in range(len(by_script) - 1):
        count = get(by_script, script + 1)
        put(by_script, script + 1, 0)
        letters += count
        if count > most:
            most, tally.script[document] = count, script
    tally.letters[document], tally.script_letters[document] = letters, most
