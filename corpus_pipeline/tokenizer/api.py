"""The public `Tokenizer`, which encodes strings in memory."""

import logging
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.errors import ConfigError
from corpus_pipeline.machine import collector_paused
from corpus_pipeline.threads import Once
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_alphabet import from_byte_level
from corpus_pipeline.tokenizer.common import warn_of_missing_bytes
from corpus_pipeline.tokenizer.editable_bpe import Bpe
from corpus_pipeline.tokenizer.encoders.encoder import Encoder
from corpus_pipeline.tokenizer.formats.locate import PatternArgument, find_files, read_files
from corpus_pipeline.tokenizer.formats.saving import save
from corpus_pipeline.tokenizer.spec import MAX_VOCABULARY, vocab_ids
from corpus_pipeline.tokenizer.vocabulary import Vocabulary

log = logging.getLogger(__name__)


class Tokenizer:
    """Turns text into the ids of Hugging Face `tokenizers`, and ids back into text.

    Get one from `Tokenizer.load` or `train_bpe`. Nothing is truncated or padded. Unless a call asks
    otherwise, nothing is put around a text, and a special token's string in a text is plain text.
    Threads may share it, and it pickles.
    """

    def __init__(self, bundle: Bundle, name: str = "the tokenizer") -> None:
        if not isinstance(bundle, Bundle):
            raise TypeError("use Tokenizer.load(name) or train_bpe(texts, ...) to get a Tokenizer.")
        self._bundle, self._name = bundle, name
        self._encoder = Encoder(bundle.spec, name, bundle.sentencepiece)
        encoder = partial(Encoder, bundle.spec, name, bundle.sentencepiece)
        self._with_options = {
            (add, match): Once(partial(encoder, add_special_tokens=add, match_special_tokens=match))
            for add, match in product((False, True), repeat=2)
        }
        self._word_id = Once(partial(_first_word_id, self._encoder.vocabulary))
        _ = self._encoder.reference  # refuses an invalid file now, not at the first text

    @classmethod
    def load(
        cls,
        name: str | os.PathLike[str],
        pattern: PatternArgument = None,
        special_tokens: Sequence[str] | Mapping[str, int] | None = None,
        vocab_size: int | None = None,
    ) -> "Tokenizer":
        """Load a file, a folder, or a Hub repository with an optional `@revision`.

        The other arguments are those of the `load_tokenizer` stage, for a file that lacks them,
        such as a tiktoken rank file. `pattern` is a name like `"cl100k"`, or `{"regex": ...}`.
        """
        if vocab_size is not None and operator.index(vocab_size) < 1:
            raise ConfigError(f"vocab_size: {vocab_size} is not a number of ids. Use the model's.")
        special = _checked_special_tokens(special_tokens or ())
        files = find_files(os.fspath(name))
        warnings: list[str] = []
        with collector_paused():
            bundle = read_files(files, pattern, warnings.append, special, vocab_size)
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

    @property
    def bos_id(self) -> int | None:
        """The id of the token that begins a text, or None if no token has that role."""
        return self._role_id("bos_token")

    @property
    def eos_id(self) -> int | None:
        """The id of the token that ends a text, or None if no token has that role."""
        return self._role_id("eos_token")

    @property
    def pad_id(self) -> int | None:
        """The id of the padding token, or None if no token has that role."""
        return self._role_id("pad_token")

    def encode(
        self, text: str, add_special_tokens: bool = False, match_special_tokens: bool = False
    ) -> list[int]:
        """Return the ids of one text.

        `add_special_tokens` puts the tokenizer's own tokens, such as BOS, around it. With
        `match_special_tokens`, a special token's string is that token, as a rendered chat needs.
        """
        return self._encoder_for(add_special_tokens, match_special_tokens).encode_string(text)

    def encode_batch(
        self,
        texts: Iterable[str],
        add_special_tokens: bool = False,
        match_special_tokens: bool = False,
    ) -> list[NDArray[np.uint32]]:
        """Return an array of ids for each text, working on all cores."""
        return self._encoder_for(add_special_tokens, match_special_tokens).encode_strings(texts)

    def count(
        self,
        texts: Iterable[str],
        add_special_tokens: bool = False,
        match_special_tokens: bool = False,
    ) -> int:
        """Return the number of tokens in all the texts, working on all cores in bounded memory."""
        encoder = self._encoder_for(add_special_tokens, match_special_tokens)
        return int(encoder.count_strings(texts))

    def decode(
        self, ids: Iterable[int] | NDArray[np.integer], skip_special_tokens: bool = False
    ) -> str:
        """Return the text of one sequence of ids. Part of a character decodes to U+FFFD."""
        try:
            numbers = list(
                map(operator.index, ids.tolist() if isinstance(ids, np.ndarray) else ids)
            )
        except TypeError as error:
            raise TypeError(f"ids must be one sequence of whole numbers: {error}.") from None
        return self._encoder.decode(numbers, bool(skip_special_tokens))

    def token_bytes(self, id: int) -> bytes:
        """Return what a token adds inside a text, which may be part of a character.

        Feed these to an incremental UTF-8 decoder to stream a model's output.
        """
        number, vocabulary = operator.index(id), self._encoder.vocabulary
        if not 0 <= number < vocabulary.size:
            self._encoder.decode([number])  # raises the error for an unknown id
        if vocabulary.byte_level and number not in vocabulary.added_ids:
            return vocabulary.token_bytes(number)
        if len(token := vocabulary.token_bytes(number)) == 1 and not token.isascii():
            return token  # a fallback byte
        # Only the decoder knows of spaces, such as the one before a WordPiece token without `##`.
        before = self._encoder.decode([self._word_id()])
        return self._encoder.decode([self._word_id(), number]).removeprefix(before).encode()

    def token_id(self, token: str) -> int:
        """Return the id of a token, given as its text or as tokenizer.json writes it."""
        if not isinstance(token, str):
            raise TypeError(f"the token must be a str, not {type(token).__name__}.")
        if (found := self._encoder.vocabulary.id_of(token)) is None:
            raise KeyError(token)
        return found

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write tokenizer.json and its config, which transformers opens. Creates the folder.

        Raises PipelineError if another tokenizer's files would stay beside them.
        """
        path = Path(folder).expanduser()
        if path.suffix == ".json":
            raise ValueError(f"save takes a folder, not a file. Use {str(path.parent)!r}.")
        save(self._bundle, path)

    def _encoder_for(self, add: bool, match: bool) -> Encoder:
        return self._with_options[bool(add), bool(match)]() if add or match else self._encoder

    def _role_id(self, role: str) -> int | None:
        name = self._bundle.config.roles.get(role)
        return None if name is None else self.token_id(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._bundle, self._name)

    def __repr__(self) -> str:
        return f"<Tokenizer: {self._bundle.spec['model']['type']}, {self.vocab_size:,} tokens>"


def tokenizer_of(bpe: Bpe) -> Tokenizer:
    return Tokenizer(bpe.bundle())


def bundle_of(tokenizer: Tokenizer) -> Bundle:
    return tokenizer._bundle


def _first_word_id(vocabulary: Vocabulary) -> int:
    """Return an ordinary token of letters, to stand before another in decoding."""
    ordinary = (i for i in range(vocabulary.size) if i not in vocabulary.added_ids)
    return next((i for i in ordinary if vocabulary.piece(i).isalpha()), 0)


def _checked_special_tokens(
    tokens: Sequence[str] | Mapping[str, int],
) -> Sequence[str] | Mapping[str, int]:
    if isinstance(tokens, str) or not all(isinstance(name, str) and name for name in tokens):
        raise TypeError("special_tokens must be a list of names, or a mapping from names to ids.")
    for name, i in tokens.items() if isinstance(tokens, Mapping) else ():
        if type(i) is not int or not 0 <= i < MAX_VOCABULARY:
            raise ConfigError(
                f"special_tokens: {name!r} has the id {i!r}. "
                f"Ids are whole numbers from 0 to {MAX_VOCABULARY - 1:,}."
            )
    return tokens
