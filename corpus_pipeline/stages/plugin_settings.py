"""The two types of a plug-in's settings that the engine looks into: paths and secrets."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Probe, Source

SECRET_TYPES = (SecretStr, SecretBytes, Secret)


def holds_only_paths(annotation: Any) -> bool:
    """Whether a type is `Path`, or a list, set, mapping or optional of it."""
    arguments = [item for item in get_args(annotation) if item not in (type(None), ...)]
    origin = get_origin(annotation)
    if origin is None:
        return isinstance(annotation, type) and issubclass(annotation, Path)
    if hasattr(annotation, "__metadata__"):  # Annotated, as FilePath is
        return holds_only_paths(arguments[0])
    if isinstance(origin, type) and issubclass(origin, Mapping):
        arguments = arguments[1:]
    return bool(arguments) and all(map(holds_only_paths, arguments))


def values_in(value: Any, types: type | tuple[type, ...]) -> Iterator[Any]:
    """Yield each value of these types within a validated setting, in a fixed order."""
    if isinstance(value, types):
        yield value
        return
    items: Any = ()
    if isinstance(value, BaseModel) or (is_dataclass(value) and hasattr(value, "__dict__")):
        items = vars(value).values()
    elif isinstance(value, Mapping):
        items = [*value, *value.values()]
    elif isinstance(value, set | frozenset):
        items = sorted(value, key=repr)
    elif isinstance(value, list | tuple):
        items = value
    for item in items:
        yield from values_in(item, types)


def file_names(written: Any) -> Any:
    """Return a setting of paths as the config wrote it, with only the last part of each."""
    if isinstance(written, dict):
        return {key: file_names(item) for key, item in written.items()}
    if isinstance(written, list):
        return list(map(file_names, written))
    return written and Path(written).name


def path_sources(setting: str, value: Any, probe: Probe) -> list[Source]:
    """Digest each file that a setting names, and each file in a folder that it names."""
    named: list[tuple[str, Path]] = []
    for number, path in enumerate(values_in(value, Path)):
        label = f"{setting}.{number}" if number else setting
        if not path.exists():
            raise InputError(
                f"{setting}: {path} does not exist. A setting of type Path is an input, and is "
                "relative to the config."
            )
        files = _files_in(path) if path.is_dir() else [path]
        named += [(f"{label}: {file.relative_to(path.parent).as_posix()}", file) for file in files]
    digests = probe.digest_files([(str(file), None) for _, file in named])
    return [Source(n, digest, str(file)) for (n, file), digest in zip(named, digests, strict=True)]


def _files_in(folder: Path) -> list[Path]:
    """Links are followed, since a model from the Hub is a folder of them."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot list the folder: {error.strerror}.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        files += [Path(parent, name) for name in names]
    return sorted(file for file in files if file.is_file())
