"""Which stages follow a loader shard by shard, so that its text is read once in a pass.

While the loader holds a shard in memory, it also does those stages' tasks for that shard (see
`engine.in_passing`). If they are all that reads its text, the text need not be stored.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from corpus_pipeline.names import stage_of
from corpus_pipeline.stages.base import Stage
from corpus_pipeline.stages.outputs import DROPPED

# Each tokenizer's tables take memory and the processor's cache, so a sweep goes one after another.
MAX_TOKENIZERS = 4


class Follower(NamedTuple):
    name: str
    part: str  # of the output that it reads
    followers: list["Follower"]


class Pass(NamedTuple):
    followers: list[Follower]
    needs: list[str]  # stages that must run before the loader, such as a follower's tokenizer
    reads_all: bool  # whether no other stage reads the loader's text

    @property
    def names(self) -> list[str]:
        found = list(self.followers)
        for follower in found:
            found += follower.followers
        return [follower.name for follower in found]


class Passes:
    def __init__(self, stages: Mapping[str, Stage]) -> None:
        self._stages = stages
        self._readers: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
        for name, stage in stages.items():
            # A report quotes a passage or two, which is no reason to store a corpus.
            for setting, reference in () if stage.after_checks else stage.references():
                source, _, part = reference.partition(".")
                self._readers[source].append((name, setting, part))
        self.of = cache(self._pass_of)

    def order(self) -> list[str]:
        """The config's order, except that what a pass needs comes before its loader."""
        ordered: dict[str, None] = {}
        seen: set[str] = set()

        def visit(name: str) -> None:
            if name in ordered:
                return
            inputs = [stage_of(reference) for _, reference in self._stages[name].references()]
            is_first_visit = name not in seen
            seen.add(name)
            # Two loaders may each need what the other leads to. One of them then goes without.
            for other in inputs or (self.of(name).needs if is_first_visit else ()):
                visit(other)
            ordered[name] = None

        for name in self._stages:
            visit(name)
        return list(ordered)

    def _pass_of(self, loader: str) -> Pass:
        later, rereads = set(self._descendants(loader)), []
        needs: list[str] = []
        field_readers: list[str] = []

        def followers_of(source: str, has_loaded_text: bool) -> list[Follower]:
            found = []
            for name, setting, part in self._readers[source]:
                stage = self._stages[name]
                if stage.reads_fields_alone():
                    field_readers.append(name)
                    continue
                if part == DROPPED:  # known only once its stage has run, and with the earlier text
                    rereads.append(name)
                    continue
                others = [stage_of(r) for key, r in stage.references() if key != "input"]
                ready = later.isdisjoint(others) and len({*needs, *others}) <= MAX_TOKENIZERS
                if setting == "input" and stage.goes_shard_by_shard() and ready:
                    needs.extend(others)
                    keeps_text = has_loaded_text and not stage.rewrites_text()
                    is_corpus = stage.output_type.label == "corpus"
                    after = followers_of(name, keeps_text) if is_corpus else []
                    found.append(Follower(name, part, after))
                elif has_loaded_text:
                    rereads.append(name)
            return found

        is_corpus = self._stages[loader].output_type.label == "corpus"
        followers = followers_of(loader, True) if is_corpus else []
        return Pass(followers, needs, bool(followers or field_readers) and not rereads)

    def _descendants(self, name: str) -> Iterator[str]:
        waiting, seen = [name], {name}
        while waiting:
            yield (name := waiting.pop())
            readers = {reader for reader, _, _ in self._readers[name]} - seen
            seen |= readers
            waiting += readers
