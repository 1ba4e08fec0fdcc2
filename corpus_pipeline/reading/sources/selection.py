"""Which files of a folder or glob are read. docs/sources.md states the same rule.

Well-known side files are skipped. What remains is read if it is all data, or all text and code.
Otherwise it has two readings, and the user must choose one.
"""

import re
from collections.abc import Sequence

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import (
    COLUMNAR,
    Format,
    Found,
    SourceFile,
    is_code,
    named,
    suffix_of,
)

UNKNOWN = "unknown suffix"
_TABLES = ("csv", "tsv")
_MAX_SCRIPTS = 2  # more are a source tree
# Each pattern is matched against the end of a file's path, and has the reason that is recorded.
_SIDE_FILES = {
    "temporary file": r"""
        (_temporary | [^/]+\.incomplete) / .+ | cache-[0-9a-f]{16}(_\w+)?\.arrow | tmp[a-z0-9_]{8}
        | [^/]+ (\.(te?mp|partial|incomplete|inprogress|crdownload|aria2|lock|bak) | ~)
        | [^/]+\.[^/]+\.part  # an unfinished download, unlike the 0.part that Dask writes
    """,
    "checksum or marker": r"""
        (_delta_log | _spark_metadata) / .+ | _success | _(common_)?metadata
        | _(started|committed)_\w+ | [^/]*_\$folder\$ | [^/]+\.(crc|(md5|sha\d*)(sum)?)(\.txt)?
        | ([^/]+[-_.])?(checksums|(md5|sha\d+)sums?)(\.(txt|json|[ct]sv))?
    """,
    "documentation": r"""
        ( readme([-_.][\w-]+)? | licen[cs]e(-\w+)? | copying | citation | changelog | contributing
        | datasheet | data(set)?[-_]?card | requirements ) (\.(txt|md|markdown|rst|html|pdf|cff))?
        | [^/]+\.ipynb
    """,
    "metadata": r"""
        ( dataset_(infos?|dict) | (dataset-)?metadata | datapackage | croissant | tsconfig
        | package(-lock)? | config | manifest | schema | settings | stats ) \.json
    """,
    "binary file": r"""
        [^/]+\.( a|bin|bmp|class|dll|dylib|exe|flac|gif|ico|idx|jar|jpe?g|mo|mp[34]|np[yz]|o|ogg
        |opus|png|pt|pyc|safetensors|so|svg|tiff?|ttf|wav|webp|whl|woff2? )
    """,
}
_SIDE_FILE = re.compile(
    "(?:.*/)?(?:{})".format("|".join(f"(?P<r{i}>{p})" for i, p in enumerate(_SIDE_FILES.values()))),
    re.IGNORECASE | re.VERBOSE,
)
# Beside other .json files, a file with such an ordinary word for a name may as well be data.
_ORDINARY_NAME = re.compile(r"(config|manifest|schema|settings|stats)\.json", re.IGNORECASE)
_PROJECT_FILE = re.compile(
    r"__init__\.py|setup\.py|pyproject\.toml|makefile|cmakelists\.txt|cargo\.toml|go\.mod|gemfile"
    r"|build\.gradle|pom\.xml|(composer|package)\.json",
    re.IGNORECASE,
)


def select(found: Found, format: Format | None, place: str) -> dict[SourceFile, str | None]:
    """Map each file to the reason why it is skipped, or to None if it is read."""
    reasons = _side_files(found.files) if found.kind != "file" else dict.fromkeys(found.files)
    if any(file.format == "json" and not reasons[file] for file in found.files):
        doubtful = [f for f in found.files if reasons[f] and _ORDINARY_NAME.fullmatch(f.basename)]
        if doubtful and not format:
            raise InputError(
                f"{place}: {named(doubtful)} may describe the other JSON files, or be data like "
                "them. Name it under exclude, or set format to json to read it too."
            )
        reasons |= dict.fromkeys(doubtful)
    rest = [file for file in found.files if not reasons[file]]
    if not rest and found.kind == "glob":
        rest = [file for file in found.files if format or file.format] or found.files
    elif not rest and found.files:
        rest = _side_files_alone(reasons, place)
    if format:
        read = _in_format(rest, format, place) if found.kind == "folder" else list(rest)
    else:
        read = _only_reading(rest, found.files, place)
    if all((format or file.format) == "text" for file in read) and not _are_plain_text(read):
        # A README belongs among Markdown pages or code, but hardly among .txt files.
        kinds = ("documentation", "metadata" if found.kind == "glob" and format else "")
        read += [file for file in reasons if reasons[file] in kinds and file.format]
    for file in set(rest).difference(read):
        is_script = is_code(file.name) and not format
        reasons[file] = "script" if is_script else "other format" if file.format else UNKNOWN
    return reasons | dict.fromkeys(read)


def _side_files(files: Sequence[SourceFile]) -> dict[SourceFile, str | None]:
    """Map each file to the kind of side file that it is, or to None."""
    names, kinds = {file.name for file in files}, list(_SIDE_FILES)
    reasons: dict[SourceFile, str | None] = {}
    for file in files:
        match = _SIDE_FILE.fullmatch(file.name)
        reasons[file] = kinds[int(match.lastgroup[1:])] if match and match.lastgroup else None
        if file.basename == "state.json":  # `datasets` saves the two together
            folder = file.name.removesuffix(file.basename)
            reasons[file] = "metadata" if f"{folder}dataset_info.json" in names else reasons[file]
    return reasons


def _in_format(files: Sequence[SourceFile], format: Format, place: str) -> list[SourceFile]:
    """Return the files with the format's suffix, or else those whose suffix may be misleading."""
    formats = ("json", "jsonl") if format in ("json", "jsonl") else (format,)
    with_suffix = [file for file in files if file.format in formats]
    if with_suffix and format in _TABLES:  # "CSV" often means either, so a copy aside, ask
        stems = {file.stem for file in with_suffix}
        if others := [file for file in files if file.format in _TABLES and file.stem not in stems]:
            raise InputError(
                f"{place}: format: {format} would leave out {named(others)}. "
                "Remove format to read every table, or name some under exclude."
            )
    return with_suffix or [file for file in files if not is_code(file.name)] or list(files)


def _only_reading(
    files: Sequence[SourceFile], everything: Sequence[SourceFile], place: str
) -> list[SourceFile]:
    """Return the data files, or the text and code. Raises InputError if either could be meant."""
    data = [file for file in files if file.format not in ("text", None)]
    code = [file for file in files if file.format == "text" and is_code(file.name)]
    prose = [file for file in files if file.format == "text" and not is_code(file.name)]
    project_files = (file for file in everything if _PROJECT_FILE.fullmatch(file.basename))
    is_project = len(code) > _MAX_SCRIPTS or (code and any(project_files))
    if not is_project and any(file.format in ("jsonl", *COLUMNAR) for file in data):
        code = []  # the scripts that made a dataset
    if data and (text := prose + code):
        formats = " or ".join(sorted({str(file.format) for file in data}))
        raise InputError(
            f"{place}: there are both data files ({named(data)}) and text or code ({named(text)}). "
            f"Set format to text or to {formats}, or name one kind under exclude. "
            "To read both, list a glob for each in path."
        )
    if code and not is_project and _are_plain_text(prose):
        raise InputError(
            f"{place}: there are scripts ({named(code)}) beside the text ({named(prose)}). "
            "Set format to text to read both, or name the scripts under exclude."
        )
    read, unknown = data + prose + code, [file for file in files if not file.format]
    if unknown and (not read or _bytes(unknown) > _bytes(read)):
        raise InputError(
            f"{place}: the name {max(unknown, key=lambda file: file.size).name!r} does not tell "
            "the format. Set format to text, jsonl, json, parquet, arrow, csv or tsv, or name the "
            "file under exclude."
        )
    return read


def _side_files_alone(reasons: dict[SourceFile, str | None], place: str) -> list[SourceFile]:
    """Return the side files that may be the data, such as the captions beside images."""
    for kind in ("metadata", "binary file", "documentation"):
        files = [file for file in reasons if reasons[file] == kind]
        if files and (kind != "documentation" or len(files) == len(reasons)):
            return files
    raise InputError(
        f"{place}: there are only side files ({named(list(reasons))}). Check that the data is "
        "complete. To read them, name them in path and set format."
    )


def _are_plain_text(files: Sequence[SourceFile]) -> bool:
    return bool(files) and all(suffix_of(file.name) == "txt" or not file.format for file in files)


def _bytes(files: Sequence[SourceFile]) -> int:
    return sum(file.size for file in files)
