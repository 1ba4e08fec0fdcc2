"""From raw text to a tokenizer, token files and a report, described by one YAML file.

The names in `__all__` are the public API. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corpus_pipeline.engine.api import run
    from corpus_pipeline.engine.execution import Run
    from corpus_pipeline.errors import ConfigError, PipelineError
    from corpus_pipeline.metrics.distributions import token_probabilities
    from corpus_pipeline.stages.documents import (
        Document,
        DocumentAnnotator,
        DocumentFilter,
        DocumentRewriter,
    )
    from corpus_pipeline.stages.tokenizer.train_in_memory import train_bpe
    from corpus_pipeline.token_files.reader import open_tokens
    from corpus_pipeline.tokenizer.api import Tokenizer

__all__ = [
    "ConfigError",
    "Document",
    "DocumentAnnotator",
    "DocumentFilter",
    "DocumentRewriter",
    "PipelineError",
    "Run",
    "Tokenizer",
    "open_tokens",
    "run",
    "token_probabilities",
    "train_bpe",
]

# Imported on first use, which keeps the command's start quick.
_MODULES = {
    "ConfigError": "errors",
    "Document": "stages.documents",
    "DocumentAnnotator": "stages.documents",
    "DocumentFilter": "stages.documents",
    "DocumentRewriter": "stages.documents",
    "PipelineError": "errors",
    "Run": "engine.execution",
    "Tokenizer": "tokenizer.api",
    "open_tokens": "token_files.reader",
    "run": "engine.api",
    "token_probabilities": "metrics.distributions",
    "train_bpe": "stages.tokenizer.train_in_memory",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
