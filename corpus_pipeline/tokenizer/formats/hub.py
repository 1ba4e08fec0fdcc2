"""Tokenizer files from the Hugging Face Hub. Only data is fetched; no repository's code is run."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.urls import scrubbed
from corpus_pipeline.tokenizer.files import (
    NAMES,
    TEMPLATE_FILE,
    TEMPLATES_FOLDER,
    TokenizerFiles,
    companion_names,
    local_companions,
)
from corpus_pipeline.units import listed

log = logging.getLogger(__name__)


def hub_files(repository: str, revision: str | None = None) -> TokenizerFiles:
    """Download the files into the Hub's own cache, all from one commit.

    A branch costs one request, and falls back to its last known commit if the Hub is unreachable.
    A commit that is in the cache costs none.
    """
    for name in NAMES:
        if main := fetch(repository, name, revision):
            break
    else:
        raise InputError(
            f"{repository} on the Hub has none of {', '.join(NAMES)}. "
            "Check the name, or download its tokenizer and use the path of that file."
        )
    commit, unreached = main.parent.name, []
    for name in _companions(repository, main):
        try:
            fetch(repository, name, commit)
        except InputError:
            if name == "merges.txt":
                raise
            unreached.append(name)
    if unreached:  # a cache that another tool filled may not know whether they exist
        log.warning(
            "%s: the Hub is out of reach and the cache lacks %s, so roles, added tokens or a chat "
            "template may be missing. Run this once with the network.",
            repository,
            listed(unreached),
        )
    return TokenizerFiles(main, local_companions(main), commit)


def _companions(repository: str, main: Path) -> Iterator[str]:
    """Yield names to fetch. Only a repository with a default chat template has named ones."""
    from huggingface_hub import list_repo_tree

    yield from companion_names(main.name).values()
    if main.with_name(TEMPLATE_FILE).is_file():
        with suppress(Exception):  # no such folder; or no network, and the cached ones are used
            files = list_repo_tree(repository, TEMPLATES_FOLDER, revision=main.parent.name)
            yield from [file.path for file in files]


def fetch(repository: str, name: str, revision: str | None) -> Path | None:
    """Return the file's path in the cache, or None if the repository has no such file."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name, revision=revision)
        known_absent = cached is not None and not isinstance(cached, str)
        if cached is not None and re.fullmatch("[0-9a-f]{40}", revision or ""):
            return None if known_absent else Path(cached)
        return Path(hf_hub_download(repository, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.HFValidationError as error:
        problem = f"not the name of a repository: {error}"
    except errors.GatedRepoError:
        problem = "it is gated. Accept its terms on its page, then run `hf auth login`."
    except errors.RevisionNotFoundError:
        problem = f"it has no revision {revision!r}. Give a branch, a tag or a commit."
    except errors.RepositoryNotFoundError:
        problem = "no such repository. Check the name; for a private one, run `hf auth login`."
    except Exception as error:  # its HTTP client, and so the class, differs between versions
        # A mirror answers 404 without the header from which the Hub's client knows the cause.
        response = getattr(error.__cause__, "response", None)
        if known_absent or getattr(response, "status_code", None) == 404:
            return None
        cause = scrubbed(str(error.__cause__ or error)).strip().partition("\n")[0].rstrip(".")
        problem = (
            f"{name} is not in the local cache and could not be fetched ({cause}). "
            "Check the name, the revision and the network, or download a copy."
        )
    raise InputError(f"{repository} on the Hub: {problem}")
