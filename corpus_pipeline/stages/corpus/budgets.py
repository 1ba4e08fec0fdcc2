"""What `sample` and `mix` share: budgets in bytes or tokens, and corpora that are too small."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from corpus_pipeline.errors import InputError
from corpus_pipeline.stages.base import Estimate, Identity, Job, SettingError
from corpus_pipeline.stages.corpus.base import SIZE_METRICS
from corpus_pipeline.stages.corpus.draws import TextDraw
from corpus_pipeline.stages.fields import ByteCount, Ref
from corpus_pipeline.stages.outputs import CorpusOutput, TokenizerOutput
from corpus_pipeline.units import parse_count, show_bytes

if TYPE_CHECKING:
    from corpus_pipeline.corpus.shards import Corpus
    from corpus_pipeline.stages.corpus.pools import Pool

MAX_REPEATS = 10_000
_BYTES_PER_TOKEN = 4  # a guess, for `plan`
_MULTIPLES = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


def _parse_tokens(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmbt])", value.strip().lower()):
        return int(Decimal(match[1]) * _MULTIPLES[match[2]])
    try:
        return parse_count(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a number of tokens. Write it like 300k, 500M, 2B or 1e9."
        ) from None


TokenCount = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_parse_tokens)]
WhenShort = Annotated[
    Literal["warn", "keep", "error", "repeat"],
    Field(
        description="With too little text: `warn` keeps all there is and warns, `keep` does so "
        "quietly, `error` stops, and `repeat` makes further passes over it."
    ),
]


class Drawn(NamedTuple):
    corpus: Corpus
    amount: int  # in the budget's unit
    accounts: dict[str, int]  # the documents that were not drawn, and the extra copies


class BudgetStage(TextDraw):
    """A stage that draws documents up to a budget."""

    output_type = CorpusOutput
    headline: ClassVar[tuple[str, ...]] = ("documents", "bytes", "tokens")

    bytes: ByteCount | None = Field(None, description="UTF-8 bytes of text to keep, such as 500MB.")
    tokens: TokenCount | None = Field(
        None,
        description="A budget in tokens, such as 2B or 500M, in place of `bytes`. Only whole "
        "documents are drawn, and BOS and EOD tokens do not count.",
    )
    tokenizer: Annotated[str | None, Ref(TokenizerOutput)] = Field(
        None, description="The tokenizer that counts the tokens."
    )
    when_short: WhenShort = "warn"
    draw_by: Literal["position", "text"] = Field(
        "position",
        description="What the seeded order is a hash of. With `text`, adding or removing documents "
        "leaves the others' places in it alone, and equal documents are drawn together.",
    )

    def model_post_init(self, context: Any) -> None:
        if self.bytes and (self.tokens or self.tokenizer):
            other = "tokens" if self.tokens else "tokenizer"
            raise SettingError(
                "bytes", f"bytes and {other} clash. Set either bytes, or tokens and tokenizer."
            )
        if self.tokens and not self.tokenizer:
            raise SettingError("tokens", "set tokenizer too, to the stage that should count them.")

    @property
    def hashes_text(self) -> bool:
        return self.draw_by == "text"

    @property
    def unit(self) -> str:
        return "tokens" if self.tokenizer else "bytes"

    @property
    def budget(self) -> int | None:
        return self.tokens or self.bytes

    def metric_names(self) -> Iterator[str]:
        yield from SIZE_METRICS.split()
        yield from (self.unit, f"wanted_{self.unit}", "left_out", "left_out.not_drawn", "repeated")

    def libraries(self) -> tuple[str, ...]:
        return ("tokenizers",) if self.tokenizer else ()

    def estimate(self, text_bytes: float, found: Identity) -> Estimate:
        wanted = self.bytes or (self.tokens or 0) * _BYTES_PER_TOKEN or text_bytes
        return Estimate(
            text={"": wanted if self.when_short == "repeat" else min(text_bytes, wanted)}
        )

    def pool(self, job: Job, reference: str, seed: int) -> Pool:
        from corpus_pipeline.stages.corpus.pools import Pool, TokenPool, order_of

        order = order_of(job, reference, seed, self.hashes_text)
        if self.tokenizer:
            return TokenPool(job, reference, self.tokenizer, order)
        return Pool(job.corpus(reference), order)

    def fill(self, job: Job, label: str, pool: Pool, budget: int, folder: Path) -> Drawn:
        """A sample, after as many whole passes as `repeat` needs. `label` is for messages."""
        passes, rest, size = 0, budget, pool.size(budget) if budget else 0
        if size < budget:
            self._report_shortage(job, label, size, budget)
            passes, rest = divmod(budget, size) if self.when_short == "repeat" else (1, 0)
        whole = pool.draw(size, folder / "all")[0] if passes else []
        shards, amount = pool.draw(rest, folder / "rest") if rest else ([], 0)
        if passes:
            copies = [replace(shard, repeated=True) for shard in whole * (passes - 1) + shards]
            shards, left_out, repeated = whole + copies, 0, sum(c.documents for c in copies)
        else:
            left_out, repeated = pool.corpus.documents - sum(s.documents for s in shards), 0
        corpus, amount = replace(pool.corpus, shards=shards), passes * size + amount
        if self.tokenizer and rest and amount < 0.9 * budget:
            job.warn(
                f"whole documents of {label} fill only {amount:,} of the {budget:,} tokens wanted. "
                "Raise tokens, or load smaller documents (document_per: paragraph or line)."
            )
        return Drawn(corpus, amount, {"left_out": left_out, "repeated": repeated})

    def _report_shortage(self, job: Job, label: str, size: int, budget: int) -> None:
        def exactly(amount: int) -> str:
            rounded = f" ({show_bytes(amount)})" if amount >= 1e6 and not self.tokenizer else ""
            return f"{amount:,} {self.unit}{rounded}"

        facts = f"{label} has {exactly(size)}, less than the {exactly(budget)} wanted"
        lower = f"Lower {self.unit}"
        if self.when_short == "error":
            raise InputError(f"{facts}. {lower}, or set when_short to keep or repeat.")
        if self.when_short == "repeat" and size * MAX_REPEATS < budget:
            raise InputError(f"{facts}, and the limit is {MAX_REPEATS:,} repeats. {lower}.")
        if self.when_short == "warn":
            job.warn(f"{facts}, so all of it is kept. Set when_short: keep to accept that.")
