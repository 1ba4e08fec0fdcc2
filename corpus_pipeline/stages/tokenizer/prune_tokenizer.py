"""The `prune_tokenizer` stage."""

from typing import Annotated, Literal

from pydantic import Field

from corpus_pipeline.errors import ConfigError, InputError
from corpus_pipeline.files import write_json
from corpus_pipeline.stages.analysis.count import Count as CountStage
from corpus_pipeline.stages.base import Job, Stage
from corpus_pipeline.stages.fields import Count, Ref
from corpus_pipeline.stages.outputs import CorpusOutput, CountsOutput, Metrics, TokenizerOutput
from corpus_pipeline.tokenizer.bundle import Bundle
from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.character_bpe import editable


class PruneTokenizer(Stage):
    """Shrink a BPE tokenizer of either style by removing the tokens that a corpus needs least.

    Bytes and added tokens stay, so any text still encodes. The kept tokens are renumbered in their
    old order, and `id_map.json` maps each old id to its new one.
    """

    output_type = TokenizerOutput
    random = False
    output_revision = 2
    metric_globs = "vocab_size special_tokens removed_tokens"
    headline = ("vocab_size", "removed_tokens")
    main_files = ("tokenizer.json", "id_map.json")

    kind: Literal["prune_tokenizer"]
    input: Annotated[str, Ref(TokenizerOutput)] = Field(description="The tokenizer to shrink.")
    corpus: Annotated[str, Ref(CorpusOutput)] = Field(
        description="A sample of the text to encode, in every language that matters."
    )
    vocab_size: Count = Field(description="The tokens to keep, bytes and added tokens included.")

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",)

    def run(self, job: Job) -> TokenizerOutput:
        from corpus_pipeline.tokenizer.pruning import prune

        try:
            bpe = editable(Bundle.read(job.open(self.input, TokenizerOutput).file))
        except NotByteBpe as error:
            raise InputError(
                f"input: it cannot be pruned, since {error.reason}. "
                "Use another tokenizer, such as GPT-2's, Llama's, Mistral's or Gemma's."
            ) from None
        if self.vocab_size > len(bpe.tokens):
            raise ConfigError(
                f"vocab_size: {self.vocab_size:,} is more than the tokenizer's {len(bpe.tokens):,} "
                "tokens. Lower it, or add tokens with train_bpe and its base setting."
            )
        counting = {"kind": "count", "input": self.corpus, "tokenizer": self.input}
        counts = job.derive(CountStage.model_validate(counting), CountsOutput).counts
        pruned, id_map = prune(bpe, counts.tolist(), self.vocab_size)
        if len(id_map) < self.vocab_size:
            job.warn(
                f"the result has {len(id_map):,} tokens, not {self.vocab_size:,}, since no text "
                "encodes to the tokenizer's other ids."
            )
        if (used := int((counts > 0).sum())) < len(id_map) // 2:
            job.warn(
                f"the corpus uses only {used:,} distinct tokens, so most of the {len(id_map):,} "
                "were kept for their low ids. Use more text, or a lower vocab_size."
            )
        pruned.write(job.folder)
        write_json(job.folder / "id_map.json", id_map)
        metrics: Metrics = {
            "vocab_size": len(id_map),
            "special_tokens": len(pruned.special_tokens),
            "removed_tokens": sum(map(bool, bpe.tokens)) - len(id_map),
        }
        return TokenizerOutput(metrics, job.folder)
