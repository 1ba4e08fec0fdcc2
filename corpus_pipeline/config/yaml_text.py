"""YAML text to a tree of nodes, within limits, with a hint for each of YAML's own traps."""

import re
from pathlib import Path
from typing import Any

import yaml

from corpus_pipeline.config.nodes import MAX_DEPTH, Node, Place, Problems
from corpus_pipeline.errors import ConfigError
from corpus_pipeline.reading.sources.urls import scrubbed

MAX_CONFIG_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out
NULLS = ("", "~", "null", "Null", "NULL")

# Each is a pattern over the parser's complaint and the text around it, with its remedy.
_HINTS = (
    (r"character '\\t'", "Indent with spaces: YAML does not allow tabs."),
    (r"escape", "In double quotes a backslash starts an escape. Use single quotes: '\\p{L}'."),
    (r"alias", 'A value that starts with * needs quotes: "*.txt".'),
    (r"flow.*\$\{", 'Inside [...] or {...} a reference needs quotes: "${name}".'),
    (r"\xa0", "The line has a no-break space. Type an ordinary space in its place."),
    (r"mapping values are not", "Check the indentation, and quote a value that holds ': '."),
    (r"could not find expected ':'", "Write a key as 'key: value', with a space after the colon."),
    (r"cannot start any token|block scalar", "Put the value in quotes."),
    (r"quoted scalar", "Close the quotes."),
    (r"flow", "Close the bracket, and quote a value that holds any of , : ? [ ] { }."),
    (r"block", "Check the indentation, and quote a value that starts with [ or {."),
)


def read_yaml(path: Path, problems: Problems) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config: {error.strerror}.") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise ConfigError(
            f"{path}: a config may have {MAX_CONFIG_BYTES:,} bytes, and this file has more. "
            "Is it the data? A config names its files by folder or glob."
        )
    return parse_yaml(content, str(path), path.absolute().parent, problems)


def parse_yaml(content: bytes | str, source: str, folder: Path, problems: Problems) -> Node:
    try:
        return _Composer(content, source, folder, problems).document()
    except yaml.MarkedYAMLError as error:
        raise ConfigError(scrubbed(_explain(error, content, source))) from None
    except yaml.reader.ReaderError as error:
        if error.encoding == "unicode":
            cause = f"character {error.position + 1} is the control code U+{error.character:04X}"
            raise ConfigError(f"{source}: {cause}. Remove it, or save as UTF-8.") from None
        assert isinstance(content, bytes)
        line = content.count(b"\n", 0, error.position) + 1
        column = error.position - content.rfind(b"\n", 0, error.position)
        raise ConfigError(
            f"{Place(source, line, column)}: the file is not UTF-8. Save it as UTF-8."
        ) from None


def _explain(error: yaml.MarkedYAMLError, content: bytes | str, source: str) -> str:
    # An open quote or a missing colon is noticed lines after the place to fix.
    late = "quoted scalar" in str(error.context) or "simple key" in str(error.context)
    mark = error.context_mark if late else error.problem_mark
    assert mark is not None
    lines = (content.encode() if isinstance(content, str) else content).splitlines()
    line = b"".join(lines[mark.line : mark.line + 1]).decode(errors="replace")
    complaint = f"{error.context or ''} {error.problem} {line}"
    hint = next((hint for pattern, hint in _HINTS if re.search(pattern, complaint)), "")
    place = Place(source, mark.line + 1, mark.column + 1)
    return f"{place}: not valid YAML: {error.problem}. {hint}".rstrip()


class _Composer:
    """Builds nodes from the parser's events, so that no tag is ever acted on."""

    def __init__(self, content: bytes | str, source: str, folder: Path, problems: Problems) -> None:
        self._events: Any = yaml.parse(content, Loader=yaml.SafeLoader)
        self._source, self._folder, self._problems = source, folder, problems
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._values = 0

    def document(self) -> Node:
        roots = [
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise ConfigError(f"{roots[1].place}: a config is one YAML document. Remove the '---'.")
        return roots[0] if roots else Node(None, Place(self._source, 1, 1), self._folder)

    def _place(self, event: Any) -> Place:
        return Place(self._source, event.start_mark.line + 1, event.start_mark.column + 1)

    def _node(self, event: Any, depth: int) -> Node:
        place, before = self._place(event), self._values
        if depth > MAX_DEPTH:
            raise ConfigError(f"{place}: values are nested over {MAX_DEPTH} deep.")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._problems.add(place, "", "tags are not read. Quote a value that starts with '!'.")
        self._count(1, place)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(self._children(depth), place, self._folder)
        else:
            node = self._mapping(self._children(depth), place)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - before
        return node

    def _count(self, values: int, place: Place) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise ConfigError(
                f"{place}: with its aliases written out, the config has over {MAX_VALUES:,} "
                "values, which is the limit."
            )

    def _alias(self, anchor: str, place: Place) -> Node:
        if anchor not in self._anchors:
            raise ConfigError(
                f"{place}: no anchor is called &{anchor}. Quote a value that starts with *."
            )
        node, values = self._anchors[anchor]
        self._count(values, place)
        return node

    def _scalar(self, event: Any, place: Place) -> Node:
        text, unquoted = event.value, event.style is None
        if unquoted and re.fullmatch("[“„‘].*[”“’]", text):
            self._problems.add(place, "", f'{text} has curly quotes. Type straight ones: "...".')
        if unquoted and re.search("^\xa0|:\xa0|\xa0$", text):
            raise ConfigError(f"{place}: there is a no-break space here. Type an ordinary space.")
        if re.search("[\ud800-\udfff]", text):
            # JSON writes a character beyond U+FFFF as two escapes, which PyYAML leaves apart.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        is_null = unquoted and not event.tag and text in NULLS
        return Node(None if is_null else text, place, self._folder)

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children

    def _mapping(self, children: list[Node], place: Place) -> Node:
        entries: dict[str, Node] = {}
        places: dict[str, Place] = {}
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                message = f"a key must be text, not {key.described}. Put it in quotes."
                self._problems.add(key.place, "", message)
            elif key.value == "<<":
                merged += value.items
            elif key.value in entries:
                message = f"{key.value!r} is given twice, first on line {places[key.value].line}."
                self._problems.add(key.place, "", f"{message} Remove or rename one.")
            else:
                entries[key.value], places[key.value] = value, key.place
        for other in merged:
            if self._problems.expect_mapping(other, "<<", "a mapping to merge"):
                for name in [name for name in other.entries if name not in entries]:
                    entries[name], places[name] = other.entries[name], other.key_place(name)
        return Node(entries, place, self._folder, places)
