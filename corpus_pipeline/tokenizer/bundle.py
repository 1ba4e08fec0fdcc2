"""A tokenizer of any kind as plain data, with everything that its folder holds."""

from pathlib import Path
from typing import NamedTuple

from corpus_pipeline.tokenizer.config import TokenizerConfig, read_config
from corpus_pipeline.tokenizer.files import SENTENCEPIECE_COPY, sentencepiece_beside
from corpus_pipeline.tokenizer.plain_names import with_names_plain
from corpus_pipeline.tokenizer.spec import Spec, read_spec, write_spec


class Bundle(NamedTuple):
    spec: Spec
    config: TokenizerConfig
    sentencepiece: bytes | None = None  # the model that `spec` was converted from

    @classmethod
    def read(cls, file: Path) -> "Bundle":
        """Read the folder of a tokenizer.json that this package wrote."""
        model = sentencepiece_beside(file)
        return cls(read_spec(file), read_config(file), model.read_bytes() if model else None)

    def with_model(self, original: bytes | None) -> "Bundle":
        """Attach the SentencePiece model that the spec came from, with the spec's tokens."""
        if original is None:
            return self
        from corpus_pipeline.tokenizer.model_proto import updated_model

        return self._replace(sentencepiece=updated_model(original, self.spec, self.config.roles))

    def write(self, folder: Path) -> None:
        """Write the files into a new folder. `formats.saving` checks one that a user names."""
        write_spec(with_names_plain(self.spec), folder)
        self.config.write(self.spec, folder)
        if self.sentencepiece:
            (folder / SENTENCEPIECE_COPY).write_bytes(self.sentencepiece)
