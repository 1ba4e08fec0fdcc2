"""The paths of `text_field` and `keep_fields` as a trie that the JSON kernel can walk."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpus_pipeline.reading.formats.options import ReadOptions

OFF_PATH, ROOT = 0, 1  # the node of every value that no path reaches, and the record's
_MAX_NODES = 63  # one bit for each


class Paths(NamedTuple):
    """Each array but the first two has an item for each node. `a.b` makes the nodes a and b."""

    separator: NDArray[np.uint8]
    keys: NDArray[np.uint8]  # the nodes' keys, end to end
    key_ends: NDArray[np.int64]
    children: NDArray[np.int64]  # a mask of nodes
    ends: NDArray[np.int64]  # a mask of the text fields that end here
    leads: NDArray[np.int64]  # a mask of the text fields that pass through or end here
    columns: NDArray[np.int64]  # 1 + the index of the kept field that ends here, or 0
    keeps: NDArray[np.int64]  # whether a kept field passes through or ends here
    dotted: NDArray[np.int64]  # whether this is a key such as "a.b", which overrides that path
    text_fields: int


@lru_cache(maxsize=16)
def paths_of(options: ReadOptions) -> Paths | None:
    """None if there are too many fields for the kernel's masks."""
    nodes = {(OFF_PATH, "off path"): OFF_PATH, (OFF_PATH, "root"): ROOT}  # by parent and key
    children, ends, leads, columns, keeps, dotted = np.zeros((6, _MAX_NODES), np.int64)
    fields = (*options.text_fields, *options.keep_fields)
    if sum(field.count(".") + 1 + ("." in field) for field in fields) + len(nodes) > _MAX_NODES:
        return None

    def child(parent: int, key: str) -> int:
        node = nodes.setdefault((parent, key), len(nodes))
        children[parent] |= 1 << node
        return node

    for index, field in enumerate(fields):
        column, node = index - len(options.text_fields), ROOT
        bit = 1 << index if column < 0 else 0
        for key in field.split("."):
            node = child(node, key)
            leads[node] |= bit
            keeps[node] |= column >= 0
        ends[node] |= bit
        if column >= 0:
            columns[node] = column + 1
        if "." in field:
            dotted[child(ROOT, field)] = True
    keys = [key.encode(errors="surrogatepass") for _, key in nodes]
    return Paths(
        np.frombuffer(options.text_separator.encode(), np.uint8),
        np.frombuffer(b"".join(keys), np.uint8),
        np.cumsum([len(key) for key in keys], dtype=np.int64),
        *(children, ends, leads, columns, keeps, dotted),
        len(options.text_fields),
    )
