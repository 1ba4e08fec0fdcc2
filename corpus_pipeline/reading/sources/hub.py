"""Files in Hugging Face Hub repositories.

The Hub allows 500 API calls in 5 minutes without a login. So a listing resolves each revision to a
commit once, and files are downloaded at that commit. A commit cannot change, so reading a file
needs no API call at all.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import NamedTuple

from huggingface_hub import HfApi, constants, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from corpus_pipeline.reading.sources.backends import Response, file_system
from corpus_pipeline.reading.sources.files import SourceFile

_TIMEOUT_SECONDS = 60


class Commit(NamedTuple):
    """One revision of a repository. Both roots are fsspec paths."""

    repo_id: str
    repo_type: str
    sha: str
    endpoint: str
    typed_root: str  # as the user wrote it, such as datasets/owner/name@main

    @property
    def root(self) -> str:
        prefix = constants.REPO_TYPES_URL_PREFIXES.get(self.repo_type, "")
        return f"{prefix}{self.repo_id}@{self.sha}"

    def pinned(self, file: SourceFile) -> SourceFile:
        """Name a file by the revision that the user wrote, and download it from the commit."""
        typed = file.location.startswith(f"hf://{self.typed_root}/")
        depth = f"hf://{self.typed_root if typed else self.root}/".count("/")
        path = file.location.split("/", depth)[-1]
        url = hf_hub_url(
            self.repo_id, path, repo_type=self.repo_type, revision=self.sha, endpoint=self.endpoint
        )
        return file._replace(location=f"hf://{self.typed_root}/{path}", pinned_url=url)


class Hub:
    """The Hub as one listing sees it: all its paths share the commits and the folders listed."""

    def __init__(self, url: str) -> None:
        self.system = file_system(url, skip_instance_cache=True)
        self._commits: dict[str, Commit] = {}

    def commit_of(self, path: str) -> Commit | None:
        """Return None for a path in a storage bucket, which has no commits."""
        resolved = self.system.resolve_path(path)
        if not hasattr(resolved, "repo_id"):
            return None
        root = path.removesuffix(resolved.path_in_repo).rstrip("/")
        if root not in self._commits:
            repo_id, repo_type, endpoint = (
                resolved.repo_id,
                resolved.repo_type,
                self.system.endpoint,
            )
            info = HfApi(endpoint, self.system.token).repo_info(
                repo_id,
                repo_type=repo_type,
                revision=resolved.revision,
                expand=["sha"],  # type: ignore[arg-type]  # it takes a list, despite its annotation
                timeout=_TIMEOUT_SECONDS,
            )
            self._commits[root] = Commit(repo_id, repo_type, str(info.sha), endpoint, root)
        return self._commits[root]


def get(file: SourceFile, headers: Mapping[str, str], decode: bool) -> Response:
    headers = {**build_hf_headers(token=file_system(file.location).token), **headers}
    with ExitStack() as stack:
        request = get_session().stream(
            "GET", str(file.pinned_url), headers=headers, timeout=_TIMEOUT_SECONDS
        )
        response = stack.enter_context(request)
        hf_raise_for_status(response)
        body = _Body(response.iter_bytes() if decode else response.iter_raw())
        return Response(str(response.url), response.headers, body.read, stack.pop_all().close)


class _Body:
    """Adapts a response's chunks to `read`."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""

    def read(self, size: int) -> bytes:
        data = self._rest or next(self._chunks, b"")
        self._rest = data[size:]
        return data[:size]
