"""Listing the files at an hf:// or s3:// URL, through fsspec."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import fsspec
from huggingface_hub import HfApi, constants

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import Found, SourceFile, format_of, shown
from corpus_pipeline.reading.sources.retries import retried
from corpus_pipeline.reading.sources.walking import WILDCARD, Glob, walk

TIMEOUT_SECONDS = 60


def remote_stamp(url: str, info: Mapping[str, Any]) -> str:
    """Return a file's digest as an object store reports it, or else its address and date."""
    digest = next(filter(None, map(info.get, ("blob_id", "xet_hash", "ETag", "etag"))), None)
    date = info.get("mtime") or info.get("created")
    return str(digest or (f"{url} {date}" if date else ""))


def file_system(url: str, **settings: Any) -> Any:
    scheme = url.partition("://")[0].lower()
    if shown(url) != url:
        raise InputError(
            f"{shown(url)}: only https URLs may hold credentials or a query. "
            "Set them in the environment, as for the service's own tools."
        )
    if scheme not in fsspec.available_protocols():
        raise InputError(f"{url}: {scheme}:// is not known. Use https, hf or s3.")
    try:
        # Older versions of huggingface_hub do not apply fsspec's configuration themselves.
        return fsspec.filesystem(scheme, **(fsspec.config.conf.get(scheme, {}) | settings))
    except ImportError as error:
        remedy = "Run: pip install 'corpus-pipeline[remote]'" if scheme == "s3" else error
        raise InputError(f"{url}: a package for {scheme}:// is missing. {remedy}") from None


def find_remote(url: str, shared: dict[str, Any], excluded: Callable[[str], bool]) -> Found:
    """List a URL's files. The URLs of one listing share a dict, and so see the same Hub commit."""
    scheme = url.partition("://")[0]
    # A cached instance for the Hub would remember which revisions exist.
    system = shared.setdefault(scheme, file_system(url, skip_instance_cache=scheme == "hf"))
    if scheme != "hf":
        system.invalidate_cache()
    path = system._strip_protocol(url).rstrip("/")
    wildcard = WILDCARD.search(path)
    root = path[: path.rfind("/", 0, wildcard.start())] if wildcard else path
    listed, pinned = _at_commit(system, url, root, shared) if scheme == "hf" else (root, None)

    def file(name: str, below: str, info: dict[str, Any]) -> SourceFile:
        location, address = f"{scheme}://{root}{below}", pinned and pinned + quote(below)
        size, stamp = info.get("size") or 0, remote_stamp(location, info)
        return SourceFile(name, location, size, stamp, format_of(name), address)

    if not wildcard and (info := retried(url, lambda: system.info(listed)))["type"] == "file":
        return Found("file", [file(path.rpartition("/")[2], "", info)])
    infos: dict[str, Any] = {}
    tree: dict[str, set[str]] = defaultdict(set)
    complete: list[str] = []  # the folders that were listed with all below them

    def children(folder: str, glob: Glob) -> set[str]:
        """fsspec's own glob and walk leave out a folder whose listing fails, and do not say so."""
        # On the Hub, one recursive listing costs fewer API calls than one for each folder.
        is_deep = glob[0] == "**" or (len(glob) > 1 and scheme == "hf")
        if not any(map(folder.startswith, complete)):
            request = partial(
                system.find if is_deep else system.ls, f"{listed}/{folder}".rstrip("/")
            )
            found = retried(url, partial(request, detail=True))
            complete.extend([folder] if is_deep else [])
            for info in found.values() if is_deep else found:
                # Strip the root by its depth, since the Hub may answer with a newer name for it.
                name, parent = "/".join(info["name"].split("/")[listed.count("/") + 1 :]), ""
                infos[name] = info
                for part in re.findall("[^/]+/?", name + ("" if info["type"] == "file" else "/")):
                    tree[parent].add(part)
                    parent += part
        return tree[folder]

    glob = tuple(path.removeprefix(root).split("/")[1:])
    return walk(
        f"{scheme}://{root}",
        glob,
        children,
        lambda name: file(name, f"/{name}", infos[name]),
        excluded,
    )


def _at_commit(hub: Any, url: str, path: str, shared: dict[str, Any]) -> tuple[str, str | None]:
    """Return a path on the Hub at its revision's commit, and the URL to download it from.

    The Hub allows 500 API calls in 5 minutes without a login. So each revision is resolved to a
    commit once. A commit cannot change, so reading its files needs no API call at all.
    """
    repo = retried(url, lambda: hub.resolve_path(path))
    if not hasattr(repo, "repo_id"):  # a storage bucket, which has no commits
        return path, None
    name = constants.REPO_TYPES_URL_PREFIXES.get(repo.repo_type, "") + repo.repo_id
    if (key := f"{name}@{repo.revision}") not in shared:
        api = HfApi(hub.endpoint, hub.token)
        which = {"repo_type": repo.repo_type, "revision": repo.revision, "expand": ["sha"]}
        info = retried(url, lambda: api.repo_info(repo.repo_id, timeout=TIMEOUT_SECONDS, **which))
        shared[key] = info.sha
    commit, below = shared[key], f"/{repo.path_in_repo}".rstrip("/")
    return f"{name}@{commit}{below}", f"{hub.endpoint}/{name}/resolve/{commit}{quote(below)}"
