"""Reading the document index, which leads from a token back to the record that it came from."""

import json
import logging
import math
from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import Any

from corpus_pipeline.token_files.mapping import damaged
from corpus_pipeline.token_files.paths import INDEX_FILE

log = logging.getLogger(__name__)

# Kept fields follow these. Files are named within their source, so a mix also names the source.
OWN_COLUMNS = ("first_token", "tokens", "file", "line", "mix_source")
FILES_KEY = b"token_files"  # in the index's metadata: the name and the tokens of each file


class DocumentIndex:
    """The part of an index that belongs to one token file. Only the rows asked for are read."""

    def __init__(self, index: Any, tokens_before: int) -> None:
        self._index, self._tokens_before = index, tokens_before

    def find(self, start: int, length: int, limit: int) -> tuple[int, list[dict[str, Any]]]:
        """Return how many documents lie in a run of the file's tokens, and the first `limit`.

        Each gets the `position` in the run at which it starts, or 0 if it started earlier.
        """
        start += self._tokens_before
        groups = range(self._index.num_row_groups)
        first = max(bisect_right(groups, start, key=self._first_token) - 1, 0)
        count = 0
        rows: list[dict[str, Any]] = []
        for group in groups[first : bisect_left(groups, start + length, key=self._first_token)]:
            table = self._index.read_row_group(group)
            firsts, tokens = table["first_token"].to_numpy(), table["tokens"].to_numpy()
            table = table.filter(
                (firsts < start + length) & (firsts + tokens > start) & (tokens > 0)
            )
            count += len(table)
            rows += table[: limit - len(rows)].to_pylist()
        return count, [_described(row, start) for row in rows]

    def _first_token(self, group: int) -> int:
        return int(self._index.metadata.row_group(group).column(0).statistics.min)


def _described(row: dict[str, Any], start: int) -> dict[str, Any]:
    own = {name: row.pop(name) for name in OWN_COLUMNS if name in row}
    # JSON has no NaN or infinity.
    fields = {
        k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()
    }
    return {"position": max(own["first_token"] - start, 0), **own, "fields": fields}


def open_index(file: Path, tokens: int) -> DocumentIndex | None:
    """Open the index beside a token file of so many tokens, if there is one."""
    path = file.with_name(INDEX_FILE)
    if not path.is_file():
        return None
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        index = pq.ParquetFile(path)
    except pa.ArrowInvalid as error:
        raise damaged(path, f"the index is damaged ({error})") from None
    files = json.loads((index.metadata.metadata or {}).get(FILES_KEY, "{}"))
    if files.get(file.name) != tokens:
        log.warning("%s is not the index of %s, so it is not used.", path, file.name)
        return None
    return DocumentIndex(index, sum(list(files.values())[: list(files).index(file.name)]))
