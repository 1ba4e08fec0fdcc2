"""The `load_tokens` stage."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Identity, Job, Probe, Source, Stage
from corpus_pipeline.stages.fields import Location, TextList
from corpus_pipeline.stages.outputs import Metrics, Storage, TokensOutput
from corpus_pipeline.token_files.formats.id_types import BareType, TokenFormat
from corpus_pipeline.token_files.paths import find_datasets, index_of, refuse_merged_copies


class LoadTokens(Stage):
    """Bring existing token files into the graph, so that `count` can read them.

    The files are checked and digested, and stay where they are.
    """

    output_type = TokensOutput
    random = False
    output_revision = 2
    metric_globs = "files documents sequences tokens"
    headline = ("files", "documents", "tokens")

    kind: Literal["load_tokens"]
    path: Annotated[TextList, Location()] = Field(
        min_length=1,
        description="A dataset's prefix or one of its files; a folder or glob of them; or a list.",
    )
    format: TokenFormat | None = Field(
        None,
        description="Needed for `nanogpt`, which has no header. The others are recognised, and "
        "`megatron` reads fairseq's variant too.",
    )
    dtype: BareType | None = Field(
        None,
        description="The type of the ids in a file with no header. `nanogpt` alone means `uint16`.",
    )

    def datasets(self) -> list[Path]:
        """Return the files of ids, each once."""
        return list(dict.fromkeys(file for path in self.path for file in find_datasets(Path(path))))

    def identify(self, probe: Probe) -> Identity:
        files = [file for ids in self.datasets() for file in (ids, index_of(ids)) if file.is_file()]
        digests = probe.digest_files([(str(file), None) for file in files])
        return Identity(
            [Source(f.name, digest, str(f)) for f, digest in zip(files, digests, strict=True)],
            bytes=sum(file.stat().st_size for file in files),
        )

    def run(self, job: Job) -> TokensOutput:
        from corpus_pipeline.token_files.reader import open_tokens

        for path in self.path:
            refuse_merged_copies(find_datasets(Path(path)))
        files = self.datasets()
        metrics: Metrics = {"files": len(files), "documents": 0, "sequences": 0, "tokens": 0}
        for file in files:
            dataset = open_tokens(file, self.format, self.dtype)
            if self.dtype not in (None, dataset.dtype.name):
                raise InputError(
                    f"{file}: its header says {dataset.dtype.name}, not {self.dtype}. Remove dtype."
                )
            dataset.check()
            is_flat = dataset.format in ("nanogpt", "llmc", "npy") and len(dataset) <= 1
            sequences = None if is_flat else len(dataset)
            sizes = dataset.documents, sequences, dataset.tokens
            for name, size in zip(("documents", "sequences", "tokens"), sizes, strict=True):
                total = metrics[name]  # null unless every file's format records it
                metrics[name] = None if total is None or size is None else total + size
        return TokensOutput(metrics, None, files, self.format, self.dtype or "uint16")

    def open(self, storage: Storage, metrics: Metrics) -> TokensOutput:
        return TokensOutput(metrics, None, self.datasets(), self.format, self.dtype or "uint16")
