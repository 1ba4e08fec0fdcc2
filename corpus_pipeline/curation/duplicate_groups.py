"""The largest groups of near duplicates, for a person to look at."""

from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corpus_pipeline.compiled.jit import lean_kernel
from corpus_pipeline.curation.catalog import Catalog
from corpus_pipeline.curation.join import Answers, Numbers, read_answers
from corpus_pipeline.curation.minhash import estimate

_DOCUMENTS_PER_READ = 1 << 20
_SEARCHED_BYTES = 100_000  # for the first difference between two documents
_QUOTED_CHARACTERS, _CHARACTERS_BEFORE = 2000, 100


class Group(NamedTuple):
    """A document, and all that lead back to it from match to match."""

    first: int
    duplicates: int
    second: int  # the first of the duplicates
    agreeing: int  # bytes of those two documents' signatures


def largest_groups(
    catalog: Catalog, found: Sequence[Sequence[Answers]], scratch: Path, limit: int
) -> tuple[list[Group], int]:
    """Return the largest groups, and the number of all. `found` is for the catalog's last shards.

    The counts are kept in the file `scratch`, so that they need not fit in memory.
    """
    starts = catalog.edges[-len(found) - 1 : -1]
    leads = np.asarray(np.memmap(scratch, np.int64, "w+", shape=catalog.documents + 1))
    scratch.unlink()
    for start, own in zip(starts, found, strict=True):
        answers = read_answers(own)
        _follow(start + answers[:, 0], answers[:, 1].copy(), leads)
    firsts, count = np.empty(0, np.int64), 0
    for start in range(0, catalog.documents, _DOCUMENTS_PER_READ):
        new = start + np.flatnonzero(leads[start : start + _DOCUMENTS_PER_READ] > 0)
        firsts, count = np.r_[firsts, new], count + len(new)
        firsts = firsts[np.argsort(-leads[firsts], kind="stable")[:limit]]
    groups: dict[int, Group] = {}
    for start, own in zip(starts, found, strict=True):
        answers = read_answers(own)
        for first in set(firsts.tolist()) - groups.keys():
            for document, _, agreeing in answers[answers[:, 1] == first][:1].tolist():
                groups[first] = Group(first, int(leads[first]), int(start + document), agreeing)
    return [groups[first] for first in firsts.tolist()], count


@lean_kernel
def _follow(later: Numbers, earlier: Numbers, leads: Numbers) -> None:
    """`leads` counts a first document's duplicates, and holds `~first` for each of those."""
    for pair in range(len(later)):
        lead = leads[earlier[pair]]
        first = ~lead if lead < 0 else earlier[pair]
        leads[later[pair]] = ~first
        leads[first] += 1


def describe_groups(catalog: Catalog, groups: Sequence[Group]) -> list[dict[str, Any]]:
    """Name and quote each group's first two documents, from shortly before they differ."""
    positions = np.array([(group.first, group.second) for group in groups], np.int64).reshape(-1)
    places = catalog.places(positions)
    texts = [" ".join(text.split()) for text in catalog.heads(_SEARCHED_BYTES, positions)]
    described = []
    for group, at in zip(groups, range(0, len(positions), 2), strict=True):
        one, other = texts[at : at + 2]
        shared = 0 if one == other else len(commonprefix([one, other]))  # noqa: RUF071
        start = max(shared - _CHARACTERS_BEFORE, 0)
        start = one.find(" ", start, shared) + 1 or start if start else 0
        quoted = slice(start, start + _QUOTED_CHARACTERS)
        described.append(
            {
                "duplicates": group.duplicates,
                "similarity": round(estimate(group.agreeing), 2),
                "first": places[at] | {"text": one[quoted]},
                "second": places[at + 1] | {"text": other[quoted]},
            }
        )
    return described
