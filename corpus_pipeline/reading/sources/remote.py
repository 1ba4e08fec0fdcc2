"""Listing the files at an hf:// or s3:// URL, through fsspec."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import fsspec
from fsspec.utils import glob_translate
from huggingface_hub import HfApi, constants, hf_hub_url

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.files import Found, SourceFile, format_of, is_hidden, shown
from corpus_pipeline.reading.sources.retries import retried
from corpus_pipeline.reading.sources.walking import WILDCARD

TIMEOUT_SECONDS = 60
# The keys under which file systems and servers report a file's version, the most reliable first.
_VERSIONS = ("blob_id", "xet_hash", "ETag", "etag", "last-modified", "mtime", "created")


def remote_stamp(url: str, info: Mapping[str, Any]) -> str:
    key = next((key for key in _VERSIONS if info.get(key)), "")
    # Object stores derive a version from the content; elsewhere it holds for one address only.
    scope = "" if url.startswith(("hf://", "s3://")) else shown(url)
    return f"{scope} {info[key]}" if key else ""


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


def find_remote(url: str, shared: dict[str, Any]) -> Found:
    """List a URL's files. The URLs of one listing share a dict, and so see the same Hub commit.

    The Hub allows 500 API calls in 5 minutes without a login. So each revision is resolved to a
    commit once. A commit cannot change, so reading its files needs no API call at all.
    """
    if not url.startswith("hf://"):
        system = file_system(url)
        system.invalidate_cache()
        return _search(system, url, system._strip_protocol(url).rstrip("/"))
    hub = shared.setdefault("hf://", file_system(url, skip_instance_cache=True))
    path = hub._strip_protocol(url).rstrip("/")
    repo = retried(url, lambda: hub.resolve_path(path))
    if not hasattr(repo, "repo_id"):  # a storage bucket, which has no commits
        return _search(hub, url, path)
    typed_root = path.removesuffix(repo.path_in_repo).rstrip("/")  # datasets/owner/name@main
    if typed_root not in shared:
        shared[typed_root] = retried(url, lambda: _commit(hub, repo))
    commit = shared[typed_root]
    root = f"{constants.REPO_TYPES_URL_PREFIXES.get(repo.repo_type, '')}{repo.repo_id}@{commit}"

    def pinned(file: SourceFile) -> SourceFile:
        """Name a file by the revision that the user wrote, and download it from the commit."""
        typed = file.location.startswith(f"hf://{typed_root}/")
        name = file.location.split("/", f"hf://{typed_root if typed else root}/".count("/"))[-1]
        address = hf_hub_url(
            repo.repo_id, name, repo_type=repo.repo_type, revision=commit, endpoint=hub.endpoint
        )
        return file._replace(location=f"hf://{typed_root}/{name}", pinned_url=address)

    found = _search(hub, url, root + path.removeprefix(typed_root))
    return found._replace(files=list(map(pinned, found.files)))


def _commit(hub: Any, repo: Any) -> str:
    settings = {"repo_type": repo.repo_type, "revision": repo.revision, "expand": ["sha"]}
    api = HfApi(hub.endpoint, hub.token)
    return str(api.repo_info(repo.repo_id, timeout=TIMEOUT_SECONDS, **settings).sha)


def _search(system: Any, url: str, path: str) -> Found:
    if wildcard := WILDCARD.search(path):
        root = path[: path.rfind("/", 0, wildcard.start()) + 1]
        glob = path.removeprefix(root).split("/")
        return _found("glob", url, root, _matches(system, url, root.rstrip("/"), glob))
    info = retried(url, lambda: system.info(path))
    if info["type"] == "file":
        return Found("file", [_file(path.rpartition("/")[2], url, info)])
    return _found("folder", url, f"{path}/", _matches(system, url, path, []))


def _matches(system: Any, url: str, folder: str, glob: list[str]) -> dict[str, Any]:
    """Return the files below a folder that match a glob, or that are in a folder that does.

    fsspec's own glob leaves out a folder whose listing fails, and does not say so.
    """
    depth = folder.count("/") + 1
    # On the Hub, one recursive listing costs fewer API calls than one for each folder.
    if not glob or "**" in glob[0] or (len(glob) > 1 and url.startswith("hf://")):
        infos = retried(url, lambda: system.find(folder, detail=True))
        wanted = "/".join(glob or ["**"])
        pattern = re.compile(f"{glob_translate(wanted)}|{glob_translate(f'{wanted}/**')}")
        return {path: infos[path] for path in infos if pattern.match(path.split("/", depth)[-1])}
    infos, pattern = {}, re.compile(glob_translate(glob[0]))
    for info in retried(url, lambda: system.ls(folder, detail=True)):
        if pattern.match(info["name"].split("/", depth)[-1]):
            if info["type"] == "directory":
                infos |= _matches(system, url, info["name"], glob[1:])
            elif len(glob) == 1:
                infos[info["name"]] = info
    return infos


def _found(kind: Literal["folder", "glob"], url: str, root: str, infos: dict[str, Any]) -> Found:
    scheme = url.partition("://")[0]
    files, hidden = [], {}
    for path in sorted(infos, key=lambda path: path.split("/")):
        if infos[path]["type"] != "file" or path.endswith("/"):
            continue
        # Strip the root by its depth, since the Hub may answer under a repository's newer name.
        parts = path.split("/")[root.count("/") :]
        depth = next((depth for depth, part in enumerate(parts, 1) if is_hidden(part)), None)
        if depth is None:
            files.append(_file("/".join(parts), f"{scheme}://{path}", infos[path]))
        else:
            name = "/".join(parts[:depth]) + ("/" if depth < len(parts) else "")
            hidden[name] = _file(name, f"{scheme}://{root}{name}", {})
    return Found(kind, files, list(hidden.values()))


def _file(name: str, url: str, info: dict[str, Any]) -> SourceFile:
    return SourceFile(name, url, info.get("size") or 0, remote_stamp(url, info), format_of(name))
