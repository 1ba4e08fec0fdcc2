"""Which of the files in a folder or glob are read. docs/sources.md states the same rules.

Only names decide. Sizes are used for nothing but to judge whether a choice deserves a warning.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from corpus_pipeline.reading.sources.files import Format, Found, SourceFile, named, suffix_of
from corpus_pipeline.reading.sources.overlaps import joined_splits
from corpus_pipeline.reading.sources.roles import Role, is_project_file, role_of, split_of

_DATA = {Role.RECORDS, Role.TABLE}
_TEXT = {Role.PROSE, Role.MARKUP, Role.CODE}
_NOTES = {Role.DOCUMENTATION, Role.METADATA}
_LEFTOVERS = {Role.TEMPORARY, Role.MARKER}
_MAX_SCRIPTS = 2  # more source files than this are a sign of a source tree
_MAX_NOTE_BYTES = 1_000_000  # a larger README or metadata file may well be data


class Selection:
    """The files of one path, divided into `read` and `skipped`."""

    def __init__(self, found: Found, format: Format | None) -> None:
        self._kind, self._format = found.kind, format
        self._roles = {file: role_of(file) for file in found.files}
        sources = len(self._with({Role.CODE, Role.MARKUP}))
        self._is_project = sources > 0 and any(map(is_project_file, self._roles))
        self._signs_of_code = sum([self._is_project, sources > _MAX_SCRIPTS])
        self._plainly_data = any(map(_is_plainly_data, self._with(_DATA)))
        self.is_source_tree = self._signs_of_code >= (2 if self._plainly_data else 1)

        self.read = self._from_folder() if found.kind == "folder" else self._from_matches()
        read = set(self.read)
        self.skipped = {file: self._reason(file) for file in self._roles if file not in read}

    def _with(self, roles: Collection[Role]) -> list[SourceFile]:
        return [file for file, role in self._roles.items() if role in roles]

    def _from_folder(self) -> list[SourceFile]:
        if self._format:
            return self._in_format(self._format)
        if self.is_source_tree:
            return self._readable(_TEXT | {Role.RECORDS, Role.DOCUMENTATION})
        if self._with(_DATA):
            return self._with(_DATA | {Role.PROSE, Role.MARKUP})
        if self._with(_TEXT):
            return self._readable(_TEXT | {Role.DOCUMENTATION})
        return self._notes_alone()

    def _in_format(self, format: Format) -> list[SourceFile]:
        """Take the files with the format's suffix, or else those whose suffix may be misleading."""
        if format == "text" and self._with(_TEXT):
            return self._readable(_TEXT | {Role.DOCUMENTATION})
        formats = ("json", "jsonl") if format in ("json", "jsonl") else (format,)
        return (
            [file for file in self._with(_DATA) if file.format in formats]
            or self._with(_DATA | {Role.UNKNOWN, Role.PROSE})
            or [file for file in self._with({Role.METADATA}) if file.format in formats]
            or self._with(_TEXT | {Role.BINARY})
            or self._with(_NOTES)
        )

    def _from_matches(self) -> list[SourceFile]:
        """The user chose these files, so skip only what a wildcard catches by mistake."""
        as_data = self._format != "text" if self._format else self._with(_DATA)
        wanted = set(Role) - _LEFTOVERS - (_NOTES if as_data else set())
        if self._readable(wanted - _NOTES, self._format):
            return self._readable(wanted, self._format)
        if not self._format and self._with({Role.UNKNOWN}):
            return []
        return self._readable(wanted, self._format) or self._readable(set(Role), self._format)

    def _notes_alone(self) -> list[SourceFile]:
        """A README is the corpus only if the folder holds nothing that it could be describing."""
        if self._with({Role.UNKNOWN}):
            return []
        if metadata := self._with({Role.METADATA}):  # such as the captions beside images
            return metadata
        return [] if self._with({Role.BINARY, Role.TEMPORARY}) else self._readable(_NOTES)

    def _readable(self, roles: Collection[Role], format: Format | None = None) -> list[SourceFile]:
        return [file for file in self._with(roles) if format or file.format]

    def _reason(self, file: SourceFile) -> str:
        role = self._roles[file]
        return (Role.RECORDS if self._format and role in _DATA | _TEXT else role).value

    def nothing_to_read(self) -> str:
        """Explain why `read` is empty."""
        unknown = self._with({Role.UNKNOWN}) or self._with({Role.BINARY})
        if unknown := unknown or ([] if self._kind == "folder" else list(self._roles)):
            return (
                f"the name {unknown[0].name!r} does not tell the format. "
                "Set format to text, jsonl, json, parquet, arrow, csv or tsv."
            )
        return (
            f"there are only side files ({named(list(self._roles))}). Check that the data is "
            "complete. To read them, name them in path and set format."
        )

    def warnings(self, chosen: Collection[str]) -> Iterator[str]:
        """`chosen` are the locations that the user named one by one, which are beyond doubt."""
        if self._kind == "file":
            return
        yield from self._doubts_about_skipped(chosen)
        if doubtful := [file for file in self._doubtful_reads() if file.location not in chosen]:
            yield (
                f"These files may not be part of the corpus, but are read: {named(doubtful)}. "
                "Name them under exclude to skip them, or in path to read them with no warning."
            )
        if any("_delta_log/" in file.name for file in self.skipped):
            yield (
                "This is a Delta table, and the files of all its versions are read, so rows may "
                "repeat. Export the current version first."
            )
        if not self.is_source_tree:
            yield from joined_splits(self.read)

    def _doubts_about_skipped(self, chosen: Collection[str]) -> Iterator[str]:
        groups: defaultdict[Role, list[SourceFile]] = defaultdict(list)
        for file in self.skipped:
            if file.size and file.location not in chosen:
                groups[self._roles[file]].append(file)
        read_bytes = _bytes(self.read)
        unknown, tables = groups[Role.UNKNOWN], groups[Role.TABLE]
        if _bytes(unknown) > (read_bytes if self.is_source_tree else 0):
            yield (
                f"Skipped files whose suffix tells no format: {named(unknown)}. To read them, "
                "name them in path and set format; otherwise name them under exclude."
            )
        notes = groups[Role.DOCUMENTATION] + groups[Role.METADATA]
        large = [file for file in notes if file.format and file.size > _MAX_NOTE_BYTES]
        if large and not self.is_source_tree:
            yield (
                f"Skipped large files that are named like side files: {named(large)}. "
                "Name them in path to read them, or under exclude."
            )
        if self._format:
            return
        are_fixtures = self._is_project and not any(map(_is_plainly_data, tables))
        if _bytes(tables) > (read_bytes if are_fixtures else 0):
            yield (
                f"The folder is read as a source tree, without its data files: {named(tables)}. "
                "Set format to text to confirm that, or to json, csv or tsv to read the data."
            )
        if groups[Role.CODE] and (self._signs_of_code or not self._plainly_data):
            yield (
                f"The folder is read as a dataset, without its code: {named(groups[Role.CODE])}. "
                "Set format to that of the data to confirm that, or to text to read the code."
            )

    def _doubtful_reads(self) -> list[SourceFile]:
        """Return the files that are read although they are unlike the rest, or are side files."""

        def read(roles: Collection[Role]) -> list[SourceFile]:
            return [file for file in self.read if self._roles[file] in roles]

        if not self._format and read(_DATA) and (text := read(_TEXT)):
            return read(_DATA) if self.is_source_tree else text
        if self._kind == "folder" and len(read({Role.DOCUMENTATION})) == len(self.read):
            return self.read
        # A README belongs among Markdown pages or code, but hardly among .txt files.
        plain = read({Role.UNKNOWN}) or any(suffix_of(f.name) == "txt" for f in read({Role.PROSE}))
        side = {Role.DOCUMENTATION, Role.CODE} if plain and not self.is_source_tree else set()
        return read(_LEFTOVERS | side)


def _is_plainly_data(file: SourceFile) -> bool:
    return role_of(file) == Role.RECORDS or bool(file.compression) or split_of(file) == "train"


def _bytes(files: Sequence[SourceFile]) -> int:
    return sum(file.size for file in files)
