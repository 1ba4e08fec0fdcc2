"""Tokenizer files from the Hugging Face Hub. Only data is fetched; no repository's code is run."""

import re
from pathlib import Path

from corpus_pipeline.corpus.sources.urls import scrubbed
from corpus_pipeline.errors import InputError
from corpus_pipeline.tokenizer.formats.files import NAMES, TokenizerFiles, companions_of


def hub_files(repository: str, revision: str | None = None) -> TokenizerFiles:
    """Download the files into the Hub's own cache, all from one commit.

    A branch costs one request, and falls back to its last known commit if the Hub is unreachable.
    A commit that is in the cache costs none.
    """
    for name in NAMES:
        if main := _fetch(repository, name, revision):
            break
    else:
        raise InputError(
            f"{repository} on the Hub has none of {', '.join(NAMES)}. "
            "Download its tokenizer, and give the path of that file."
        )
    commit = main.parent.name
    companions = companions_of(main, lambda name: _fetch(repository, name, commit))
    return TokenizerFiles(main, companions, commit)


def _fetch(repository: str, name: str, revision: str | None) -> Path | None:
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
        if known_absent:
            return None
        cause = scrubbed(str(error.__cause__ or error)).strip().partition("\n")[0].rstrip(".")
        problem = (
            f"{name} is not in the local cache and could not be fetched ({cause}). "
            "Check the name, the revision and the network, or download a copy."
        )
    raise InputError(f"{repository} on the Hub: {problem}")
