import math
import random
from collections import Counter

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.curation import statistics
from corpus_pipeline.curation.scripts import SCRIPTS, letters_by_script
from corpus_pipeline.curation.statistic_names import NAMES
from corpus_pipeline.curation.statistics import measure
from tests.curation.reference import HARD, stripped, units

WORDS = {
    "Latin": "the The of cat été e\u0301te\u0301 isn't 42",
    "Devanagari": "के में कुल कल \u0958लम क\u093cलम क्\u200dष १२",
    "Arabic": "في من كِتَاب كتاب الله ﻻ ٣",
    "Thai": "และ ที่ น้ำ ภาษา ไทย ๑",
    "Han": "的 了 東京 我们 中国人 の",
}
BETWEEN = [
    "",
    " ",
    " ",
    " ",
    "\n",
    "\r\n",
    "\n\n ",
    ".",
    "।",
    "؟",
    "。",
    '." ',
    ")",
    " -- ",
    "\xa0",
]
STOPS = ["the", "THE", "of", "के", "\u0958लम", "في", "และ", "น้ำ", "的", "我们", "a"]
KNOWN = {*WORDS, "Greek", "Tamil", "Hiragana", "Katakana", "Hangul", "Common"}


def share(part, whole):
    return part / whole if whole else 0


def ngram_share(found, n):
    places = {}
    for first in range(len(found)):
        quarters = 0
        for last in range(first, len(found)):
            if (quarters := quarters + found[last].quarters) >= 4 * n:
                gram = tuple(unit.text for unit in found[first : last + 1])
                places.setdefault(gram, []).append(range(first, last + 1))
                break
    if n <= 4:
        spans = max((own for own in places.values() if len(own) > 1), key=len, default=[])
    else:
        spans = [span for own in places.values() for span in own[1:]]
    covered = sum(found[unit].length for unit in set().union(*spans))
    return share(covered, sum(unit.length for unit in found))


def plain_statistics(text):
    found = units(text)
    words = math.ceil(sum(unit.quarters for unit in found) / 4)
    letters = regex.findall(r"\p{L}", text)
    scripts = Counter({s: len(regex.findall(rf"\p{{sc={s}}}", "".join(letters))) for s in KNOWN})
    script = max(sorted(scripts), key=scripts.get)
    parts, lines = regex.findall(r"\S+", text), [*filter(None, map(stripped, text.split("\n")))]
    ending = r"\p{Sentence_Terminal}[\s\p{Pe}\p{Pf}\p{Quotation_Mark}\p{Cf}]*\Z"

    def spelled(text):
        return "".join(f"<{unit.text}>" for unit in units(text))

    values = [
        words,
        sum(unit.length for unit in found) / words if words else None,
        script if letters else None,
        share(scripts[script], len(letters)),
        share(sum(bool(regex.search(r"\p{L}", part)) for part in parts), len(parts)),
        sum(map(spelled(text).__contains__, set(map(spelled, STOPS)))),
        len(lines),
        share(len(lines) - len(set(lines)), len(lines)),
        share(sum(bool(regex.search(ending, line)) for line in lines), len(lines)),
        *(ngram_share(found, n) for n in range(2, 11)),
    ]
    return dict(zip(NAMES, values, strict=True))


def generated(draw, words):
    pieces = [draw.choice(words) + draw.choice(BETWEEN) for _ in range(draw.randrange(40))]
    for _ in range(draw.randrange(3)):
        start = draw.randrange(len(pieces) + 1)
        pieces += pieces[start : start + draw.randrange(30)]
    return "".join(pieces)


@pytest.mark.parametrize("script", WORDS)
def test_each_statistic_equals_the_reference(script, monkeypatch):
    monkeypatch.setattr(statistics, "BATCH_BYTES", 3000)
    draw = random.Random(script)
    texts = [generated(draw, [*WORDS[script].split(), "a"]) for _ in range(40)]
    expected = list(map(plain_statistics, texts))
    assert measure(Texts.of(texts), STOPS).to_pylist() == expected
    assert all(len({row[name] for row in expected}) > 1 for name in NAMES if name[:6] != "script")


@given(st.lists(st.text(st.sampled_from(HARD + "”)\u200f\u3000"), max_size=20), max_size=4))
def test_and_so_on_text_that_is_hard_to_split(texts):
    texts = [text * 3 for text in texts]
    assert measure(Texts.of(texts), STOPS).to_pylist() == list(map(plain_statistics, texts))


def test_worked_examples():
    looped, hindi, empty = measure(Texts.of(["a b c a b", "कुल कल।\nकुल कल। \n12", ""])).to_pylist()
    assert (looped["top_2gram_share"], looped["top_3gram_share"]) == (0.8, 0)
    assert (hindi["script"], hindi["words"], hindi["alphabetic_share"]) == ("Devanagari", 5, 0.8)
    assert (hindi["duplicate_line_share"], hindi["finished_line_share"]) == (1 / 3, 2 / 3)
    assert empty == dict.fromkeys(NAMES, 0) | {"mean_word_length": None, "script": None}


def test_every_letter_of_the_older_planes_has_a_script():
    unknown = [codes for script, codes in letters_by_script() if SCRIPTS[script] == "Unknown"]
    assert [codes for codes in unknown if codes[0] < 0x10000] == []
