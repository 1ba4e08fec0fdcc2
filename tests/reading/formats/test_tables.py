"""CSV and TSV: each is read rightly, or the run says what it had to guess."""

import csv
import re

import pandas as pd
import pytest

from corpus_pipeline.errors import InputError
from tests.reading.saving import read, stream_of, texts_of

TEXTS = ['He said "go", twice', "one\ntwo, and\n\tthree", "C:\\temp\\", "नमस्ते"]
FRAME = pd.DataFrame({"id": range(4), "text": TEXTS, "label": list("abcd")})


def outcome(path, **options):
    stream = stream_of(path, **options)
    return texts_of(stream), list(stream.warnings())


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("name", "sep"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
@pytest.mark.parametrize("columns", [["id", "text", "label"], ["id", "text"]])
def test_what_pandas_writes_is_read_without_a_warning(save, name, sep, quoting, columns):
    path = save(name, FRAME[columns].to_csv(sep=sep, index=False, quoting=quoting))
    assert outcome(path) == (TEXTS, [])


@pytest.mark.parametrize(("name", "sep"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_columns_names_a_table_with_no_header(save, name, sep):
    path = save(name, FRAME.to_csv(sep=sep, index=False, header=False))
    assert outcome(path, columns=("id", "text", "label")) == (TEXTS, [])
    with pytest.raises(InputError, match=r"no column is called 'text'.* set columns"):
        read(path)


def test_several_columns_are_joined(save):
    path = save("a.csv", "answer,question\n5,Sum?\n,Why?\n")
    assert outcome(path, text_field=["question", "answer"]) == (["Sum?\n5", "Why?"], [])


@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_NONE])
def test_backslash_escapes_are_read_with_the_setting(save, quoting):
    content = FRAME.to_csv(index=False, doublequote=False, escapechar="\\", quoting=quoting)
    assert outcome(save("a.csv", content), quoting="backslash") == (TEXTS, [])


def test_a_backslash_before_an_ordinary_character_stays(save):
    assert read(save("a.csv", 'text\n"C:\\temp \\"a\\n\\""\n'), quoting="backslash") == [
        'C:\\temp "a\\n"'
    ]


@pytest.mark.parametrize(
    "content",
    [
        "id,kind,body\n1,image,a\n2,text,b\n3,audio,c\n",
        "kind,body\ntext,a\n",
        "id,kind,body\n\n1,,\n\n2,Text,b\n",
        'id,body\n1,"plain\ntext\nhere"\n',
        "id;kind\n1;a,text\n",
    ],
)
def test_a_data_row_is_not_a_header(save, content):
    with pytest.raises(InputError, match=r"a\.csv:1: no column is called 'text'"):
        read(save("a.csv", content))


SWALLOWING = 'id\ttext\tn\nx\t"Stay\t1\ny\tNo\t2\nz\tShut."\t3\n'
GUESSES = [
    ("a.tsv", 'id\ttext\n1\t"Go," he said\n', "a.tsv:2: .* read literally.* quoting: none"),
    ("a.csv", "id,text,n\n1,half\nthe rest,2\n", "a.csv:2 and 1 more: .* may be a fragment"),
    ("a.csv", "Made on May 5, 2024\nid,text\n1,a\n", "a.csv:2: .* skipped as a title"),
    ("a.csv", "1,text,a\n2,image,b\n", "a.csv:1: the header has a number .* set columns"),
    ("a.csv", "id,text\n1,a\nTotal,\n", "a.csv:3: a row has no text"),
]


@pytest.mark.parametrize(("name", "content", "warning"), GUESSES, ids=range(len(GUESSES)))
def test_a_guess_gets_one_warning(save, name, content, warning):
    [found] = outcome(save(name, content))[1]
    assert re.match(warning, found)


def test_a_kept_cell_that_a_number_would_change_gets_a_warning(save):
    [warning] = outcome(save("a.csv", "text,v\na,1.0\nb,1.10\n"), keep_fields=("v",))[1]
    assert warning.startswith("a.csv:3: a cell of 'v' ends in a zero")


@pytest.mark.parametrize(
    ("name", "content", "literal", "quoted"),
    [
        ("a.tsv", SWALLOWING, ['"Stay', "No", 'Shut."'], ["Stay\t1\ny\tNo\t2\nz\tShut."]),
        ("a.csv", 'id,text\n1,"a\n\n2,b"\n', ['"a', 'b"'], ["a\n\n2,b"]),
        ("a.tsv", 'id\ttext\n1\t"Go."\n', ['"Go."'], ["Go."]),
    ],
)
def test_quotes_with_two_readings_need_the_setting(save, name, content, literal, quoted):
    path = save(name, content)
    with pytest.raises(InputError, match=f"{name}:2: .*quoting: none.*quoting: double"):
        read(path, skip_bad_records=True)
    assert outcome(path, quoting="none") == (literal, [])
    assert outcome(path, quoting="double") == (quoted, [])


@pytest.mark.parametrize("content", ['text,n\n"a\nb",1\n', 'id,text\n1,"a""\n2,b"\n'])
def test_a_cell_of_two_lines_with_one_reading_is_read(save, content):
    assert len(read(save("a.csv", content))) == 1


def test_a_header_that_repeats_columns_is_no_document(save):
    texts, [warning] = outcome(save("a.csv", "id,text\n1,a\n"), columns=("id", "text"))
    assert texts == ["a"]
    assert "Remove columns" in warning


@pytest.mark.parametrize(
    ("row", "remedy"),
    [
        ('2,"line \\"one\\"\n3,inside\n4,line two"', "quoting: backslash"),
        ('2,"a \\", b"', "quoting: backslash"),
        ('2,"he said "hi" to\nme, twice\nand, left"', "Double each quote"),
        ('2,"first\na 5" nail, and\n6, more"', "Double each quote"),
        ('2,"a "b" c"', "Double each quote"),
        ('2,"never closed', "Double each quote"),
    ],
)
def test_a_broken_row_leaves_no_fragment_and_costs_no_other_row(save, row, remedy):
    path = save("a.csv", f'id,text\n1,a\n{row}\n7,b\n8,"c\nd"\n')
    with pytest.raises(InputError, match=f"a.csv:3: .*{remedy}"):
        read(path)
    assert read(path, skip_bad_records=True) == ["a", "b", "c\nd"]


def test_a_stray_quote_that_swallows_rows_stops_even_after_a_real_quoted_cell(save):
    path = save("a.csv", 'id,text\n1,"a, b"\n2,"starts here\n3,three\n4,size 5"\n5,five\n')
    with pytest.raises(InputError, match=r"a\.csv:3: .*look like rows.*quoting: double"):
        read(path)
    assert len(read(path, quoting="double")) == 3


def test_the_header_of_a_joined_file_is_no_document(save):
    texts, [warning] = outcome(save("a.csv", "id,text\n1,a\nid,text\n2,b\n"))
    assert texts == ["a", "b"] and "repeats the header" in warning
