"""Files that should not be read together: copies of the same data, and splits."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import SourceFile, named
from corpus_pipeline.units import listed

_SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)"
    r"|(?P<test>test(?:ing)?|eval(?:uation)?))(?![a-z])",
    re.IGNORECASE,
)
_SHARD = re.compile(r"[-_.]\d+[-_]of[-_](\d+)")
_FORM_FOLDER = re.compile(
    r"data|default|raw|original|converted|(un)?compressed|text|txt|jsonl?|[ct]sv|parquet|arrow",
    re.IGNORECASE,
)
_MAX_COMPARED = 1000  # files, so that a cached run stays quick


def joined_splits(files: Sequence[SourceFile]) -> Iterator[str]:
    """Yield a warning if the files' names say that they belong to different splits."""
    splits = {file: match.lastgroup for file in files if (match := _SPLIT.search(file.name))}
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


def refuse_copies(
    files: Sequence[SourceFile],
    skipped: Sequence[SourceFile],
    place: str,
    is_empty: Callable[[SourceFile], bool],
) -> None:
    """Raise InputError at the first sign that some data is present twice."""
    if any("_delta_log/" in file.name for file in skipped):
        problem = "this is a Delta table, with the files of all its versions. Export one version"
    elif copies := next((c for c in _copies(files) if not any(map(is_empty, c[0][:2]))), None):
        problem = f"{named(sorted(copies[0]))} {copies[1]}. Name one copy under exclude"
    else:
        return
    raise InputError(
        f"{place}: some data would be read twice: {problem}, or set allow_duplicate_files: true."
    )


def _copies(files: Sequence[SourceFile]) -> Iterator[tuple[list[SourceFile], str]]:
    """Yield groups of files that seem to hold the same data, each with the reason."""
    is_uniform = len({(file.format, file.compression) for file in files}) == 1
    for group in _groups((f for f in files if not is_uniform or _SHARD.search(f.name)), _stem):
        # Such as a.jsonl beside a.jsonl.gz, or train.csv beside data/train-00000-of-00001.parquet.
        for alike in _groups(group, _topic):
            if len(forms := {(file.format, file.compression): file for file in alike}) > 1:
                yield list(forms.values()), "differ only in format or compression"
        for together in _groups(group, lambda file: os.path.dirname(file.location)):
            totals = {
                match[1]: file for file in together if (match := _SHARD.search(file.basename))
            }
            if len(totals) > 1:
                yield list(totals.values()), "are shards of two different exports"
    same_size = [file for group in _groups(files, lambda file: file.size) for file in group]
    largest = sorted(same_size, key=lambda file: -file.size)[:_MAX_COMPARED]
    for group in _groups((file for file in largest if file.size), _fingerprint):
        for file in group[1:]:
            if file.remote or filecmp.cmp(group[0].location, file.location, shallow=False):
                yield [group[0], file], "are identical"


def _stem(file: SourceFile) -> str:
    return _SHARD.sub("", file.stem.rpartition("/")[2])


def _topic(file: SourceFile) -> Hashable:
    """Return the folders of a file's name that tell data apart, as `hi` does and `csv` does not."""
    return tuple(name for name in file.name.split("/")[:-1] if not _FORM_FOLDER.fullmatch(name))


def _fingerprint(file: SourceFile) -> Hashable:
    """Return a file's size with its first and last 4 kB, or with its version on a server."""
    if file.remote:
        return file.size, file.stamp or file.location
    try:
        with open(file.location, "rb", buffering=0) as stream:
            head = stream.read(4096)
            stream.seek(max(file.size - 4096, 0))
            return file.size, head, stream.read(4096)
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
