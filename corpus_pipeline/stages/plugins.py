"""Loading plug-in stages, from files that the user names and from installed packages.

Nothing here looks at a config or a run directory, so neither can cause code to load.
"""

import copy
import hashlib
import json
import logging
import os
import sys
import threading
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module, metadata
from importlib.util import decode_source, module_from_spec, spec_from_loader
from inspect import get_annotations
from math import isfinite
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import ValidationError

from corpus_pipeline.errors import ConfigError, PipelineError
from corpus_pipeline.stages.base import Identity, Probe, Source, Stage, Value
from corpus_pipeline.stages.fields import HIDDEN, Location, Unkeyed, written_name
from corpus_pipeline.stages.plugin_settings import (
    SECRET_TYPES,
    file_names,
    holds_only_paths,
    path_sources,
    values_in,
)

log = logging.getLogger(__name__)

PluginFiles = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

ENTRY_POINTS = "corpus_pipeline.stages"

_loading = threading.RLock()


@dataclass(frozen=True)
class Plugin:
    """A module of plug-ins. It carries its source, so that workers run the code that was keyed."""

    module: str
    file: str
    source: bytes
    package: str | None = None  # the distribution, if it is installed
    version: str | None = None

    @property
    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self.source).hexdigest()}"

    def load(self) -> ModuleType:
        if self.package:
            module = import_module(self.module)
            if Path(str(module.__file__)).read_bytes() != self.source:
                raise ImportError(f"{module.__file__} differs from the one that the run began with")
            return module
        with _loading:
            if self.module not in sys.modules:
                spec = spec_from_loader(self.module, None, origin=self.file)
                assert spec
                module = sys.modules[self.module] = module_from_spec(spec)
                module.__file__ = self.file
                try:
                    exec(compile(decode_source(self.source), self.file, "exec"), vars(module))
                except BaseException:
                    del sys.modules[self.module]
                    raise
            return sys.modules[self.module]


class PluginStage(Stage):
    """A stage whose code is the user's, and therefore part of its cache key."""

    loaded_from: ClassVar[Plugin]
    # A user's field may hold any object, and validators may set up more. So the key and the
    # workers go by the settings as the config wrote them.
    _written: dict[str, Any]
    _run_id: str = ""  # workers serve one run, since what they have loaded may change after it

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        try:
            stage = super().model_validate(copy.deepcopy(obj), **options)
        except ValidationError:
            raise
        except Exception as error:
            cause = describe(error, cls.loaded_from.file)
            raise ConfigError(f"the plug-in's validation failed with {cause}") from None
        stage._written = obj
        for name, info in cls.model_fields.items():
            paths = values_in(getattr(stage, name), Path)
            if relative := [path for path in paths if not path.is_absolute()]:
                raise ConfigError(
                    f"{written_name(name, info)} holds the relative path {relative[0]}. Write "
                    "it in full: only a setting of nothing but paths is relative to the config."
                )
        return stage

    @classmethod
    def marked(cls, marker: type[Value]) -> dict[str, Value]:
        """A setting of type Path is a location. It goes by the name that a config gives it."""
        found = super().marked(marker)
        if isinstance(location := Location(), marker):
            for name, info in cls.model_fields.items():
                if holds_only_paths(info.annotation):
                    found[written_name(name, info) if marker is Location else name] = location
        return found

    def secret_settings(self) -> list[str]:
        fields = type(self).model_fields.items()
        return [written_name(name, info) for name, info in fields if self._secrets_of(name)]

    def _secrets_of(self, name: str) -> list[str]:
        values = [
            secret.get_secret_value() for secret in values_in(getattr(self, name), SECRET_TYPES)
        ]
        return [os.fsdecode(value) if isinstance(value, bytes) else str(value) for value in values]

    def _without_secrets(self, message: str) -> str:
        """An exception may show a secret stripped, or escaped as a string or as bytes."""
        for name in type(self).model_fields:
            for secret in self._secrets_of(name):
                texts = secret, secret.strip()
                escaped = [repr(t)[1:-1] for t in texts] + [repr(t.encode())[2:-1] for t in texts]
                for form in filter(None, [*escaped, *texts]):
                    message = message.replace(form, HIDDEN)
        return message

    def keyed_settings(self) -> dict[str, Any]:
        """A path's folder stays out of the key. Its name and its place in the setting enter."""
        settings = self.json_settings()
        names = {f"{name} (names)": file_names(settings[name]) for name in self.marked(Unkeyed)}
        return super().keyed_settings() | names

    def json_settings(self) -> dict[str, Any]:
        settings = {}
        for name, info in type(self).model_fields.items():
            value, written = getattr(self, name), self._written.get(written_name(name, info))
            if isinstance(value, SECRET_TYPES):
                written = hashlib.sha256(repr(value.get_secret_value()).encode()).hexdigest()
            elif secrets := self._secrets_of(name):
                written = hashlib.sha256(json.dumps([written, secrets]).encode()).hexdigest()
            plain = type(value) in (str, int, bool) or (type(value) is float and isfinite(value))
            settings[name] = value if plain else written
        return settings

    def identify(self, probe: Probe) -> Identity:
        plugin = self.loaded_from
        name = plugin.module if plugin.package else os.path.basename(plugin.file)
        described = {key: getattr(plugin, key) for key in ("file", "digest", "package", "version")}
        files = [
            source
            for setting in type(self).model_fields
            for source in path_sources(setting, getattr(self, setting), probe)
        ]
        return Identity(
            [Source(name, plugin.digest, plugin.file), *files],
            libraries=[plugin.package] if plugin.package else [],
            plugin=described,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the module, and validates the settings again."""
        model = type(self)
        settings = json.dumps(self._written)
        return _restored, (self.loaded_from, model.__qualname__, settings, self._run_id)


@lru_cache(maxsize=1)  # so a worker keeps what a plug-in has loaded, such as a model
def _restored(plugin: Plugin, class_name: str, settings: str, run_id: str) -> PluginStage:
    try:
        model: type[PluginStage] = attrgetter(class_name)(plugin.load())
    except Exception as error:
        raise PipelineError(f"a worker cannot load {plugin.file}: {describe(error)}") from None
    model.loaded_from = plugin
    stage = model.model_validate(json.loads(settings))
    stage._run_id = run_id
    return stage


def plugin_classes(files: PluginFiles, reserved: Collection[str]) -> dict[str, type[PluginStage]]:
    """Every plug-in by its kind. One from a file replaces an installed one of the same kind."""
    installed: dict[str, type[PluginStage]] = {}
    given: dict[str, type[PluginStage]] = {}
    with _loading, redirect_stdout(sys.stderr):  # what they print must not mix with results
        for entry in metadata.entry_points(group=ENTRY_POINTS):
            try:
                _register(installed, _installed(entry), reserved)
            except Exception as error:  # configs that do not use it must still run
                cause = describe(error)
                log.warning("the installed plug-in %s is not usable: %s", entry.value, cause)
        for file in [files] if isinstance(files, str | os.PathLike) else files:
            _register(given, _from_file(Path(file)), reserved)
    return installed | given


def _installed(entry: metadata.EntryPoint) -> Iterator[type[PluginStage]]:
    """An entry point names one class, or a module with any number of them."""
    found, package = entry.load(), entry.dist
    assert package
    for model in _defined_in(vars(found) if isinstance(found, ModuleType) else {"": found}):
        file = str(sys.modules[model.__module__].__file__)
        source = Path(file).read_bytes()
        # Python goes on running what it first imported, so a later edit must not enter the key.
        if "loaded_from" not in vars(model):
            model.loaded_from = Plugin(
                model.__module__, file, source, package.name, package.version
            )
        yield model


def _from_file(path: Path) -> Iterator[type[PluginStage]]:
    try:
        source, file = path.read_bytes(), str(path.absolute())
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the plug-in: {error.strerror}.") from None
    # An edited file gets a new module, even within one process.
    name = f"corpus_pipeline_plugin_{hashlib.sha256(os.fsencode(file) + source).hexdigest()[:16]}"
    plugin = Plugin(name, file, source)
    try:
        module = plugin.load()
    except (Exception, SystemExit) as error:
        message = f"{path}: the plug-in does not load: {describe(error, file)}"
        if isinstance(error, ImportError) and any(path.parent.glob(f"{error.name}*")):
            message += ". A plug-in file stands alone. For several modules, install a package."
        raise ConfigError(message) from None
    if not (own := [model for model in _defined_in(vars(module)) if model.__module__ == name]):
        raise ConfigError(
            f"{path}: it defines no stage. Subclass DocumentFilter, DocumentRewriter or "
            'DocumentAnnotator there, with a field such as kind: Literal["my_filter"].'
        )
    for model in own:
        model.loaded_from = plugin
        yield model


def _defined_in(namespace: dict[str, Any]) -> Iterator[type[PluginStage]]:
    """The classes that name a kind. Others are bases that several plug-ins share."""
    for value in namespace.values():
        if isinstance(value, type) and issubclass(value, PluginStage) and _kind_of(value):
            yield value


def _kind_of(model: type[Stage]) -> str | None:
    annotation = model.model_fields["kind"].annotation
    return str(get_args(annotation)[0]) if get_origin(annotation) is Literal else None


def _register(
    kinds: dict[str, type[PluginStage]],
    models: Iterable[type[PluginStage]],
    reserved: Collection[str],
) -> None:
    for model in models:
        kind, where = str(_kind_of(model)), f"{model.loaded_from.file}: {model.__name__}"
        if kind in reserved or kinds.get(kind, model) is not model:
            owner = "a built-in stage" if kind in reserved else kinds[kind].loaded_from.file
            raise ConfigError(f"{where}: the kind {kind!r} is taken by {owner}. Rename it.")
        if missing := sorted(model.__abstractmethods__):
            raise ConfigError(f"{where} must define {missing[0]}(self, document).")
        for name, info in model.model_fields.items():
            if not isinstance(info.validation_alias, str | None):
                raise ConfigError(f"{where}: the alias of {name!r} must be one name.")
        if clashes := _shadowed_names(model):
            raise ConfigError(
                f"{where}: the base class uses the name {clashes[0]!r}. Rename yours."
            )
        kinds[kind] = model


def _shadowed_names(model: type[Stage]) -> list[str]:
    """Settings and methods that would replace part of the base class by accident."""
    ours = [base for base in model.__mro__ if base.__module__.startswith("corpus_pipeline.")]
    theirs = model.__mro__[: model.__mro__.index(ours[0])]
    taken = {"for_each"}.union(*map(vars, ours), vars(ours[0])["__class_vars__"])
    taken -= {*vars(ours[0])["__abstractmethods__"], "loaded_from"}
    own = {name for base in theirs for name in (*vars(base), *get_annotations(base))}
    return sorted(name for name in taken & own if not name.startswith(("_", "model_")))


def describe(error: BaseException, file: str | None = None) -> str:
    """An exception on one line, with the line of `file` that it came from."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    place = f" (at {file}:{frames[-1].lineno}, in {frames[-1].name})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
