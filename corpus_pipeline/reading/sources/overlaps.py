"""Warnings about files that should probably not be read together: copies, and splits."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from corpus_pipeline.reading.sources.files import SourceFile, named
from corpus_pipeline.reading.sources.roles import split_of
from corpus_pipeline.units import listed

_SHARD = re.compile(r"[-_.]\d+[-_]of[-_](\d+)")
_SAMPLE_BYTES = 4096
_MAX_SAMPLED = 1000  # files, so that a cached run stays quick


def joined_splits(files: Sequence[SourceFile]) -> Iterator[str]:
    splits = {file: split for file in files if (split := split_of(file))}
    # Among many text files, "train" and "test" are more likely words of a title.
    if 2 * len(splits) <= len(files):
        splits = {file: split for file, split in splits.items() if file.format != "text"}
    examples = {split: file.name for file, split in reversed(splits.items())}
    if len(examples) > 1:
        names = listed(f"{split} ({name!r})" for split, name in sorted(examples.items()))
        yield (
            f"These splits are joined into one corpus: {names}. "
            "To keep held-out data apart, name one split in path, or the others under exclude."
        )


def repeated_data(files: Sequence[SourceFile]) -> Iterator[str]:
    """Warn of each sign that some data is present twice."""
    for sign, groups in (
        ("differ only in format or compression", _in_two_formats),
        ("are shards of two different exports", _from_two_exports),
        ("appear to be identical", _identical),
    ):
        if found := [file for group in groups(files) for file in group]:
            yield (
                f"The same data may be read twice, since these files {sign}: {named(found)}. "
                "Name one copy under exclude."
            )


def _in_two_formats(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Find `a.jsonl` beside `a.jsonl.gz`, or `train.csv` beside `train-00000-of-00001.parquet`."""
    if len({(file.format, file.compression) for file in files}) > 1:
        for group in _groups(files, _stem):
            forms = {(file.format, file.compression): file for file in reversed(group)}
            if len(forms) > 1:
                yield sorted(forms.values())


def _stem(file: SourceFile) -> str:
    name = file.basename.rpartition(".")[0] if file.compression else file.basename
    return _SHARD.sub("", name.rpartition(".")[0] or name)


def _from_two_exports(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Find `data-00000-of-00002.arrow` beside `data-00000-of-00003.arrow`."""
    totals = {file: match[1] for file in files if (match := _SHARD.search(file.basename))}
    for group in _groups(totals, lambda file: (os.path.dirname(file.location), _stem(file))):
        exports = {totals[file]: file for file in reversed(group)}
        if len(exports) > 1:
            yield sorted(exports.values())


def _identical(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Among the largest files of equal size, find those that also begin and end alike."""
    same_size = [file for group in _groups(files, lambda file: file.size) for file in group]
    largest = sorted(same_size, key=lambda file: -file.size)[:_MAX_SAMPLED]
    yield from _groups((file for file in largest if file.size), _fingerprint)


def _fingerprint(file: SourceFile) -> Hashable:
    if file.remote:
        return file.size, file.stamp or file.location
    try:
        with open(file.location, "rb", buffering=0) as stream:
            head = stream.read(_SAMPLE_BYTES)
            stream.seek(max(file.size - _SAMPLE_BYTES, 0))
            return file.size, head, stream.read(_SAMPLE_BYTES)
    except OSError:  # reading the file will report it
        return file.location


def _groups(
    files: Iterable[SourceFile], key: Callable[[SourceFile], Hashable]
) -> list[list[SourceFile]]:
    """Return each group of two or more files that share a key."""
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return [group for group in groups.values() if len(group) > 1]
