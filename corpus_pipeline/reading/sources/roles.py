"""What a file's name says about its part in a folder: data, text, code or a side file."""

import re
from enum import Enum

from corpus_pipeline.reading.sources.files import SourceFile, is_source_code, suffix_of


class Role(Enum):
    """Each value is the reason that is recorded when such a file is skipped."""

    RECORDS = "other format"  # JSON Lines, Parquet and Arrow, which are nearly always datasets
    TABLE = "data in a source tree"  # JSON, CSV and TSV, which programs also keep beside code
    PROSE = "plain text"
    MARKUP = "markup"
    CODE = "script"
    DOCUMENTATION = "documentation"
    METADATA = "metadata"
    MARKER = "checksum or marker"
    TEMPORARY = "temporary file"
    BINARY = "binary file"
    UNKNOWN = "unknown suffix"


# Matched against the whole of a file's own name, in any letter case.
_SIDE_FILE = re.compile(
    r"""
    (?P<TEMPORARY>
        cache-[0-9a-f]{16}(_\w+)?\.arrow | tmp[a-z0-9_]{8}  # from `map` and `filter` in datasets
        | .+\.(te?mp|partial|incomplete|inprogress|crdownload|aria2|lock|bak) | .+~
        | .+\..+\.part  # an unfinished download, unlike the 0.part that Dask writes
    ) | (?P<MARKER>
        _success | _(common_)?metadata | _(started|committed)_\w+ | .*_\$folder\$
        | .+\.(crc|md5|sha\d*|(md5|sha\d+)sum)(\.txt)?
        | (.+[-_.])?(checksums|(md5|sha\d+)sums?)(\.(txt|json|[ct]sv))?
    ) | (?P<DOCUMENTATION>
        ( readme([-_.][\w-]+)? | licen[cs]e(-\w+)? | copying | citation | changelog | contributing
        | datasheet | data(set)?[-_]?card | requirements ) (\.(txt|md|markdown|rst|html|pdf|cff))?
        | .+\.ipynb
    ) | (?P<METADATA>
        ( dataset_(infos?|dict) | state | (dataset-)?metadata | datapackage | croissant | manifest
        | schema | stats | (ts)?config | settings | package(-lock)? ) \.json
    )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SIDE_FOLDER = re.compile(
    r"(?:^|/)(?:(?P<TEMPORARY>_temporary|[^/]+\.incomplete)|(?P<MARKER>_delta_log|_spark_metadata))/"
)
_BINARY = """
    a bin bmp class dll dylib exe flac gif ico idx jar jpeg jpg mo mp3 mp4 npy npz o ogg opus png pt
    pyc safetensors so svg tif tiff ttf wav webp whl woff woff2
"""
_SUFFIX_ROLES = {
    **dict.fromkeys(_BINARY.split(), Role.BINARY),
    **dict.fromkeys(("htm", "html", "xml"), Role.MARKUP),
}
_PROJECT_FILES = """
    __init__.py build.gradle cargo.toml cmakelists.txt composer.json gemfile go.mod makefile
    package.json pom.xml pyproject.toml setup.py
"""
_PROJECT_NAMES = frozenset(_PROJECT_FILES.split())
_SPLIT = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<validation>val(?:id(?:ation)?)?|dev)"
    r"|(?P<test>test(?:ing)?|eval(?:uation)?))(?![a-z])",
    re.IGNORECASE,
)


def role_of(file: SourceFile) -> Role:
    side = _SIDE_FOLDER.search(file.name) or _SIDE_FILE.fullmatch(file.basename)
    if side and side.lastgroup:
        return Role[side.lastgroup]
    if role := _SUFFIX_ROLES.get(suffix_of(file.name)):
        return role
    if file.format == "text":
        return Role.CODE if is_source_code(file.name) else Role.PROSE
    if file.format in ("json", "csv", "tsv"):
        return Role.TABLE
    return Role.RECORDS if file.format else Role.UNKNOWN


def is_project_file(file: SourceFile) -> bool:
    return file.basename.lower() in _PROJECT_NAMES


def split_of(file: SourceFile) -> str | None:
    """Return `train`, `validation` or `test` if a word of the file's path names that split."""
    match = _SPLIT.search(file.name)
    return match and match.lastgroup
