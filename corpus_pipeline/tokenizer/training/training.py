"""A whole training: an ordinary phase, and then one for superwords if they are wanted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from corpus_pipeline.bpe.train.token_traits import MergeRules
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.machine import collector_paused
from corpus_pipeline.pretokenize.patterns import Pattern
from corpus_pipeline.pretokenize.word_counts import WordCounts, merge_counts
from corpus_pipeline.tokenizer.character_bpe import CharacterBpe
from corpus_pipeline.tokenizer.training.balance import WEIGHT_UNIT, Language, balance
from corpus_pipeline.tokenizer.training.counting import count_texts
from corpus_pipeline.tokenizer.training.memory import FROM_BYTES, FROM_TOKENS, MemoryBudget
from corpus_pipeline.tokenizer.training.parallel_text import ParallelCorpus, check_languages
from corpus_pipeline.tokenizer.training.phases import Phase, train_phase
from corpus_pipeline.tokenizer.training.plan import Plan, Warn
from corpus_pipeline.tokenizer.training.settings import Settings
from corpus_pipeline.units import listed, show_bytes

_LONG_TOKEN_BYTES = 10_000
_RELIABLE_PAIR_COUNT = 10
# Of two pairs that are about as frequent, the one in more words is likelier in other text. On
# held-out Hindi, Tamil and Bengali, 4 gains no more than this, and costs more on the corpus itself.
_SPREAD_BONUS = 2


@dataclass(frozen=True)
class Trainer:
    plan: Plan
    warn: Warn
    threads: int
    # Wraps each pass through the phases, whose merges are reported to `progress.advance`.
    progress: Callable[[], AbstractContextManager[None]] = nullcontext

    def train(self, counts: Sequence[WordCounts]) -> list[Phase]:
        """`counts` are of the text's words under each of `plan.patterns`."""
        return self._checked(self._phases(list(map(self._frequent, counts))))

    def train_balanced(
        self,
        sources: Mapping[str, Sequence[WordCounts]],
        parallel: Sequence[ParallelCorpus],
        others: Iterable[Sequence[WordCounts]] = (),
    ) -> tuple[list[Phase], dict[str, Any]]:
        """Balance the sources, each counted as for `train`. Also return balance.json's content.

        The `others` have no parallel text, and keep their share.
        """
        patterns, normalize = self.plan.patterns, self.plan.start.normalize

        def counted(batches: Sequence[Texts], pattern: Pattern) -> WordCounts:
            return merge_counts(count_texts(batch, pattern, normalize) for batch in batches)

        check_languages(
            {name: counts[0] for name, counts in sources.items()},
            [(name, counted(batches, patterns[0])) for name, batches in parallel],
            self.warn,
        )
        languages = [
            Language(name, list(map(self._frequent, counts)), other, counted(batches, patterns[-1]))
            for (name, counts), (other, batches) in zip(sources.items(), parallel, strict=True)
        ]
        fixed = [list(map(self._frequent, counts)) for counts in others]
        train = partial(self._phases, unit=WEIGHT_UNIT)
        phases, record = balance(languages, train, self.warn, fixed)
        return self._checked([phase.scaled_down(WEIGHT_UNIT) for phase in phases]), record

    def _phases(self, counts: Sequence[WordCounts], unit: int = 1) -> list[Phase]:
        """`unit` is what one occurrence adds to a count."""
        settings, scripts = self.plan.settings, self.plan.scripts
        # Byte-level training promises the rule of `BpeTrainer`, and balancing sets its own weights.
        rewards_spread = scripts and isinstance(self.plan.start, CharacterBpe) and unit == 1
        rules = MergeRules(
            min_pair_count=settings.min_pair_count * unit if settings.min_pair_count > 1 else 1,
            max_token_bytes=settings.max_token_bytes,
            first_seen=settings.tie_break == "first_seen",
            allows=scripts.allows if scripts else None,
            spread_bonus=_SPREAD_BONUS if rewards_spread else 0,
        )
        sizes = filter(None, [settings.superwords_from, settings.vocab_size])
        bpe, alphabet = self.plan.start, (settings.character_coverage, scripts)
        phases: list[Phase] = []
        with self.progress(), collector_paused():
            for pattern, words, size in zip(self.plan.patterns, counts, sizes, strict=True):
                budget = MemoryBudget.now(FROM_TOKENS if bpe.merges else FROM_BYTES)
                try:
                    if not budget.fits(words.distinct_bytes):
                        raise MemoryError
                    bpe = replace(bpe, pattern=pattern)
                    phases.append(train_phase(bpe, words, size, rules, self.threads, *alphabet))
                except MemoryError:
                    raise budget.error(words.distinct_bytes, words.text_bytes // unit) from None
                bpe = phases[-1].bpe
        return phases

    def _frequent(self, counts: WordCounts) -> WordCounts:
        min_count = self.plan.settings.min_word_count
        if min_count == 1 or not len(counts.counts):
            return counts
        kept = counts.take(counts.counts >= min_count)
        if not len(kept.counts):
            raise InputError(f"min_word_count: no word occurs {min_count:,} times. Lower it.")
        if (share := 1 - kept.text_bytes / counts.text_bytes) > 0.5:
            self.warn(
                f"min_word_count: {min_count} leaves out {share:.0%} of the text, since its words "
                "or phrases seldom repeat. A smaller sample saves memory with less harm."
            )
        return kept

    def _checked(self, phases: list[Phase]) -> list[Phase]:
        """Warn of anything in the result that the settings did not ask for."""
        settings, scripts, size = self.plan.settings, self.plan.scripts, phases[-1].size
        learned = phases[-1].bpe.tokens[phases[0].first_size :]
        if size < settings.vocab_size:
            limits = ("min_pair_count", "min_word_count", "max_token_bytes")
            names = [name for name in limits if getattr(settings, name) != getattr(Settings, name)]
            within = f" in {listed(settings.scripts)}" if scripts else ""
            loosen = f", loosen {' or '.join(names)}," if names else ""
            self.warn(
                f"stopped early, at {size:,} of {settings.vocab_size:,} tokens: no pair is left to "
                f"merge. Train on more text{within}{loosen} or lower vocab_size."
            )
        else:
            self._warn_of_rare_merges(phases)
        longest = max(map(len, learned), default=0)
        if longest > _LONG_TOKEN_BYTES and not settings.max_token_bytes:
            self.warn(
                f"the longest token has {show_bytes(longest)}, so the corpus holds a long run or "
                "repeat. Set max_token_bytes (such as 64) to keep such tokens out."
            )
        if scripts and not all(map(scripts.is_exclusive, learned)):
            self.warn(
                "scripts: the base had no token for the first bytes of some characters, and "
                "unassigned code points in the same Unicode block share those bytes. Text that "
                "has such a code point can get other ids. All other text keeps its ids."
            )
        return phases

    def _warn_of_rare_merges(self, phases: Sequence[Phase]) -> None:
        last = phases[-1]
        if rare := int((last.pair_counts < _RELIABLE_PAIR_COUNT).sum()):
            self.warn(
                f"the vocabulary is too large for the text: from {last.size - rare:,} of its "
                f"{last.size:,} tokens on, merges rest on pairs that occur fewer than "
                f"{_RELIABLE_PAIR_COUNT} times. Train on more text, or lower vocab_size."
            )


def metrics_of(phases: Sequence[Phase]) -> dict[str, float | None]:
    last = phases[-1]
    learned, tokens = last.bpe.tokens[phases[0].first_size :], int(last.text_tokens[-1])
    metrics = {
        "vocab_size": last.size,
        "special_tokens": len(last.bpe.special_tokens),
        "learned_tokens": len(learned),
        "longest_token_bytes": max(map(len, learned), default=0),
        "last_pair_count": int(last.pair_counts[-1]) if len(last.pair_counts) else None,
        "bytes": last.text_bytes,
        "tokens": tokens,
        "bytes_per_token": last.text_bytes / tokens if tokens else None,
    }
    if len(phases) > 1:
        metrics["superwords"] = sum(len(token.split()) > 1 for token in learned)
    return metrics
