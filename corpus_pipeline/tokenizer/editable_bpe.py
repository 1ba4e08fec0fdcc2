"""What both styles of BPE have in common, as plain data that training and pruning can edit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.config import TokenizerConfig, usual_roles
from corpus_pipeline.tokenizer.spec import Spec, added_token


@dataclass(frozen=True)
class Bpe(ABC):
    """Text is normalised and split into words by `pattern`; then `merges` apply to each word.

    `tokens[id]` is a token's bytes. A special or added token holds its own UTF-8 there, and an id
    that nothing uses holds `b""`. A merge makes the token whose bytes are its two halves joined.
    Merging starts from symbols, which are bytes in one style and characters in the other.
    """

    tokens: Sequence[bytes]
    merges: Sequence[tuple[int, int]]
    special_tokens: Mapping[str, int]
    pattern: Pattern
    normalize: str | None = None  # nfc, nfd, nfkc or nfkd
    ignore_merges: bool = False  # a pre-token that is in the vocabulary is taken whole
    # Kept from a file that was read, so that `dataclasses.replace` and `write` lose nothing: its
    # entries for added tokens, special or not, what it puts around a document, and its config.
    added_tokens: Sequence[Mapping[str, Any]] = field(default=(), compare=False)
    post_processor: dict[str, Any] | None = None
    config: TokenizerConfig = field(default_factory=TokenizerConfig, compare=False)

    @staticmethod
    @abstractmethod
    def name_of(token: bytes) -> str:
        """Return a token as tokenizer.json writes it."""

    @staticmethod
    @abstractmethod
    def token_of(name: str) -> bytes | None:
        """Return the bytes that a name in tokenizer.json stands for, if it can be a token's."""

    @staticmethod
    @abstractmethod
    def symbol_starts(token: bytes) -> Sequence[int]:
        """Return the offset of each of a token's symbols."""

    @abstractmethod
    def essential_ids(self) -> set[int]:
        """Return the ordinary tokens without which some text would be lost."""

    @abstractmethod
    def _spec(self, added_tokens: list[dict[str, Any]], model: dict[str, Any]) -> Spec:
        """Return the spec, given the parts of its model that both styles have."""

    @property
    def added_ids(self) -> dict[str, int]:
        """The tokens that are matched in the text as strings: special ones, and any others."""
        return {e["content"]: e["id"] for e in self.added_tokens} | dict(self.special_tokens)

    def unmerged_ids(self) -> list[int]:
        """Return the tokens that encoding takes out of any text before it merges."""
        return [i for name, i in self.added_ids.items() if name not in self.special_tokens]

    def ordinary_ids(self) -> dict[bytes, int]:
        """Return the tokens that symbols and merges make. An added token may be one of them too."""
        added = set(self.added_ids.values())
        made = {self.tokens[left] + self.tokens[right] for left, right in self.merges}
        found = {token: i for i, token in enumerate(self.tokens) if token and i not in added}
        for i in sorted(added):
            if len(self.symbol_starts(self.tokens[i])) == 1 or self.tokens[i] in made:
                found.setdefault(self.tokens[i], i)
        return found

    @property
    def roles(self) -> Mapping[str, str]:
        """The config's roles. If it has none, special tokens with the usual names take them."""
        return self.config.roles or usual_roles(self.special_tokens)

    def write(self, folder: Path) -> None:
        """Write tokenizer.json and its config into a new folder."""
        self.bundle().write(folder)

    def bundle(self) -> Bundle:
        return Bundle(self.to_spec(), replace(self.config, roles=self.roles))

    def to_spec(self) -> Spec:
        names = list(map(self.name_of, self.tokens))
        entries = {name: added_token(name, i) for name, i in self.special_tokens.items()}
        entries |= {entry["content"]: dict(entry) for entry in self.added_tokens}
        model = {
            "ignore_merges": self.ignore_merges,
            "vocab": self._vocab(names),
            "merges": [[names[left], names[right]] for left, right in self.merges],
        }
        return self._spec(sorted(entries.values(), key=lambda entry: entry["id"]), model)

    def _vocab(self, names: list[str]) -> dict[str, int]:
        """Added tokens are listed here too, or Hugging Face `tokenizers` would renumber them."""
        added = {i: name for name, i in self.added_ids.items()}
        vocab: dict[str, int] = {}
        for i, ordinary in enumerate(names):
            if (name := added.get(i, ordinary)) and (first := vocab.setdefault(name, i)) != i:
                raise InputError(
                    f"tokenizer.json would write both id {first} and id {i} as {name!r}. "
                    "Give the special token a name that no ordinary token has, like '<|name|>'."
                )
        return vocab
