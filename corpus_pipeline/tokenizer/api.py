"""The public `Tokenizer`, which encodes strings in memory."""

import logging
import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.tokenizer.formats.common import warn_of_missing_bytes
from corpus_pipeline.tokenizer.formats.locate import PatternArgument, find_files, read_files
from corpus_pipeline.tokenizer.formats.saving import save
from corpus_pipeline.tokenizer.spec import vocab_ids

log = logging.getLogger(__name__)


class Tokenizer:
    """Turns text into the ids of Hugging Face `tokenizers`, and ids back into text.

    Get one from `Tokenizer.load` or `train_bpe`. Nothing is truncated, padded or put around a text,
    and a special token's string in a text is plain text. Threads may share it, and it pickles.
    """

    def __init__(self, bundle: Bundle, name: str = "the tokenizer") -> None:
        if not isinstance(bundle, Bundle):
            raise TypeError("use Tokenizer.load(name) or train_bpe(texts, ...) to get a Tokenizer.")
        self._bundle, self._name = bundle, name
        self._encoder = Encoder(bundle.spec, name, bundle.sentencepiece)
        _ = self._encoder.reference  # refuses an invalid file now, not at the first text

    @classmethod
    def load(cls, name: str | os.PathLike[str], *, pattern: PatternArgument = None) -> "Tokenizer":
        """Load a file, a folder, or a Hub repository with an optional `@revision`.

        `pattern` is for a file that holds none, such as a tiktoken rank file: a name like
        `"cl100k"`, or `{"regex": ...}`.
        """
        files = find_files(os.fspath(name))
        warnings: list[str] = []
        bundle = read_files(files, pattern, warnings.append)
        tokenizer = cls(bundle, str(files.main))
        # Encoding does not measure what it loses here, as stages do, so say it once in advance.
        if tokenizer._encoder.vocabulary.byte_level:
            names = (token for token in vocab_ids(bundle.spec["model"]) if len(token) == 1)
            warn_of_missing_bytes(set(map(from_byte_level, names)), warnings.append)
        for warning in dict.fromkeys(warnings):
            log.warning("%s: %s", os.fspath(name), warning)
        return tokenizer

    @property
    def vocab_size(self) -> int:
        """The highest id plus one, special tokens included."""
        return self._encoder.vocabulary.size

    def encode(self, text: str) -> list[int]:
        """Return the ids of one text."""
        return self._encoder.encode_string(text)

    def encode_batch(self, texts: Iterable[str]) -> Sequence[NDArray[np.uint32]]:
        """Return an array of ids for each text, working on all cores."""
        return self._encoder.encode_strings(texts)

    def count(self, texts: Iterable[str]) -> int:
        """Return the number of tokens in all the texts, working on all cores in bounded memory."""
        return int(self._encoder.count_strings(texts).sum())

    def decode(self, ids: Iterable[int] | NDArray[np.integer]) -> str:
        """Return the text of one sequence of ids. Part of a character decodes to U+FFFD."""
        try:
            numbers = list(
                map(operator.index, ids.tolist() if isinstance(ids, np.ndarray) else ids)
            )
        except TypeError as error:
            raise TypeError(f"ids must be one sequence of whole numbers: {error}.") from None
        return self._encoder.decode(numbers)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write tokenizer.json and its config, which transformers opens. Creates the folder.

        Raises PipelineError if another tokenizer's files would stay beside them.
        """
        path = Path(folder).expanduser()
        if path.suffix == ".json":
            raise ValueError(f"save takes a folder, not a file. Use {str(path.parent)!r}.")
        save(self._bundle, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._bundle, self._name)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self._bundle.spec['model']['type']}, {self.vocab_size:,} tokens>"


def tokenizer_of(bpe: ByteBpe) -> Tokenizer:
    return Tokenizer(bpe.bundle())


def bpe_of(tokenizer: Tokenizer) -> ByteBpe:
    """Raises NotByteBpe for a tokenizer of another kind."""
    return ByteBpe.of_spec(tokenizer._bundle.spec, tokenizer._bundle.config)
