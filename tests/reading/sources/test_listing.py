import os

import pytest

from corpus_pipeline.errors import InputError
from corpus_pipeline.reading.sources.listing import find_files


def names(*paths, exclude=(), format=None):
    return [file.name for file in find_files(paths, exclude, format, allow_duplicates=True).files]


@pytest.fixture
def tree(save):
    visible = ["b.txt", "a.txt", "a/z.TXT", "a/deep/y.txt.gz", "a-b/x.md"]
    for name in [*visible, ".hidden.txt", ".git/c.txt"]:
        save(f"data/{name}")


def test_folders_are_walked_in_sorted_order_without_hidden_files(tree):
    assert names("data") == ["a/deep/y.txt.gz", "a/z.TXT", "a-b/x.md", "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("data/*.txt", ["a.txt", "b.txt"]),
        ("data/**/*.txt", ["a/z.TXT", "a.txt", "b.txt"]),
        ("data/a/*", ["deep/y.txt.gz", "z.TXT"]),
        ("d?ta/[b-c].txt", ["data/b.txt"]),
        ("data/.h*", [".hidden.txt"]),
    ],
)
def test_globs(tree, glob, expected):
    assert names(glob) == expected


@pytest.mark.parametrize("pattern", ["deep", "deep/", "*.gz", "a/deep/**", "**/y.*", "a/**/deep"])
def test_exclude_matches_files_and_folders_at_any_depth(tree, pattern):
    assert names("data", exclude=[pattern]) == ["a/z.TXT", "a-b/x.md", "a.txt", "b.txt"]


def test_a_folder_that_exists_is_not_a_glob(save):
    save("work [1]/a.txt")
    assert names("work [1]/*.txt") == ["a.txt"]


def test_every_file_is_read_or_listed(tree, save):
    save("data/b.pdf"), save("data/drafts/c.txt"), save("data/.DS_Store")
    assert find_files(["data"], ["drafts"], allow_duplicates=True).skipped == [
        (".git/", "hidden"),
        (".hidden.txt", "hidden"),
        ("b.pdf", "unknown suffix"),
    ]


def test_a_file_that_another_path_names_is_read_without_doubts(save):
    save("data/a.jsonl", "1"), save("data/README.md", "22"), save("data/notes", "")
    files, skipped, warnings = find_files(["data", "data/README.md"])
    assert (len(files), skipped, warnings) == (2, [("notes", "unknown suffix")], [])


def test_our_own_output_is_neither_read_nor_listed(save):
    for name in ["a.txt", "runs/x/manifest.json", "runs/x/run.log", "runs/.c/CACHEDIR.TAG"]:
        save(name)
    save("runs/x/export/corpus.txt"), save("runs/x/export/metrics.json")
    assert names(".") == names("**/*.txt") == ["a.txt"]
    assert find_files(["."]).skipped == []
    assert names("runs/x/export") == ["corpus.txt"]


def test_paths_keep_their_order_and_equal_names_are_told_apart(save):
    for name in ("hi/train.txt", "en/train.txt", "en/test.txt"):
        save(name)
    assert names("hi", "en", "hi/train.txt") == ["hi/train.txt", "test.txt", "en/train.txt"]


def test_links_are_followed_but_not_in_circles(save):
    save("data/a.txt"), save("other/b.txt")
    os.symlink("../other", "data/link"), os.symlink(".", "data/loop")
    assert names("data") == ["a.txt", "link/b.txt"]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("data/c.txt", "no such file or folder. Did you mean"),
        ("data/*.csv", "no file matches"),
        ("empty", "the folder has no file"),
        ("pipe.txt", "a pipe or a device"),
        ("links", "the link is broken"),
    ],
)
def test_a_path_with_no_files_is_an_error(tree, path, words):
    os.mkdir("empty"), os.mkfifo("pipe.txt"), os.mkdir("links"), os.symlink("gone", "links/a.txt")
    with pytest.raises(InputError, match=words):
        names("data/a.txt", path)
