"""The compiled parsers against `json` and `bytes.decode`."""

import json
import random
from itertools import product

import pytest

from corpus_pipeline.reading.formats import utf8_kernel
from corpus_pipeline.reading.formats.batches import Batch
from corpus_pipeline.reading.formats.json import lines as json_lines
from corpus_pipeline.reading.formats.json import records
from corpus_pipeline.reading.formats.options import ReadOptions
from corpus_pipeline.reading.formats.utf8_kernel import scan_text

CHARACTERS = 'ab  "\\/\n\t\b\0\x7fé\u07ff\u0800क\u093f\ud7ff\ue000\uffff😀\U0010ffff'
KEYS = ["text", "a", "a.text", "पाठ", "", "tex", "texts"]
DAMAGE = [
    *(bytes([b]) for b in b'"\\,:{}[] \r\t0-+.eEu\xff\xe0\x80\x01'),
    b"",
    b"\\ud83d",
    b"\\udc00",
]


def text(rng):
    return "".join(rng.choices(CHARACTERS, k=rng.choice([0, 3, 30]))) + "x" * rng.choice(
        [0, 61, 130]
    )


def value(rng, depth):
    if depth and rng.random() < 0.4:
        items = [value(rng, depth - 1) for _ in range(rng.randrange(3))]
        return items if rng.random() < 0.3 else {rng.choice(KEYS): item for item in items}
    scalars = [None, True, False, 0, -10, 1.5e-30, 1e30, float("nan"), float("-inf")]
    return text(rng) if rng.random() < 0.5 else rng.choice(scalars)


def line(rng, field, embeds=True):
    def nested(keys):
        if keys != field.split(".") and rng.random() < 0.2:
            return [nested(keys) for _ in range(rng.randrange(1, 4))]
        if not keys:
            return text(rng)
        if embeds and keys != field.split(".") and rng.random() < 0.2:
            return rng.choice([json.dumps(nested(keys)), "[1]", "{", {}, None])
        others = [(other, value(rng, 3)) for other in rng.sample(KEYS, 2)]
        items = [(keys[0], nested(keys[1:])), *(x for x in others if x[0] not in (keys[0], field))]
        return dict(rng.sample(items, len(items)))

    record = nested(field.split("."))
    separators = rng.choice([(",", ":"), (", ", ": "), (" ,\t", " : ")])
    return json.dumps(record, ensure_ascii=rng.random() < 0.5, separators=separators).encode()


def damaged(rng, data):
    at = rng.randrange(len(data))
    if rng.random() < 0.2:  # makes repeated, missing and dotted keys
        return data.replace(*(b'"%s"' % key.encode() for key in rng.sample(KEYS, 2)))
    return data[:at] + rng.choice(DAMAGE) + data[at + rng.choice([0, 1, 1, 1000]) :]


def outcome(batches):
    batches = list(batches)
    whole = Batch.concatenate(batches)
    kept = [(column.kinds.tolist(), column.values.strings()) for column in whole.columns]
    drops = [drop._replace(remedy="") for batch in batches for drop in batch.problems]
    return (
        whole.texts.strings(),
        whole.lines.tolist(),
        drops,
        whole.line_ends,
        kept,
        whole.items,
        whole.items_with_text,
    )


SETTINGS = [
    {"text_fields": ("text",)},
    {"text_fields": ("a.text",)},
    {"text_fields": ("पाठ",), "keep_fields": ("tex", "a.a", "पाठ")},
    {"text_fields": ("a.a.text",), "text_separator": ""},
    {"text_fields": ("text", "texts", "a.text"), "text_separator": "<|a long separator|>"},
    {"text_fields": ("a.text", "a.text.a"), "keep_fields": ("text",)},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_compiled_json_lines_agree_with_json_on_valid_and_damaged_lines(settings):
    rng, options = random.Random(str(settings)), ReadOptions(**settings, skip_bad_records=True)
    field = options.text_fields[0]
    for count in [2] * 100 + [2000]:
        lines = [line(rng, field) for _ in range(count)]
        data = b"\n".join(damaged(rng, x) if rng.random() < 0.6 else x for x in lines)
        expected = outcome(records.read_lines(data, options))
        assert outcome(json_lines.read_lines_compiled(data, options)) == expected
    assert len(expected[0]) > 300 < len(expected[2])


@pytest.mark.parametrize("field", ["text", "a.text", "पाठ"])
def test_valid_lines_never_leave_compiled_code(field, monkeypatch):
    rng = random.Random(0)
    data = b"\r\n".join(line(rng, field, False) for _ in range(500)) + b"\n" * 8
    monkeypatch.setattr(records, "parse_line", None)
    options = ReadOptions((field, "absent"), keep_fields=("id",))
    [batch] = json_lines.read_lines_compiled(data, options)
    assert len(batch.texts) == 500


def test_a_long_separator_between_tiny_strings_fits():
    data = json.dumps({"text": ["a"] * 5000}, separators=(",", ":")).encode()
    [batch] = json_lines.read_lines_compiled(data, ReadOptions(text_separator="-" * 50))
    assert batch.texts.strings() == [("-" * 50).join("a" * 5000)]


@pytest.mark.parametrize("ascii", [False, True])
def test_every_code_point_is_decoded(ascii):
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    data = json.dumps({"text": every}, ensure_ascii=ascii).encode() + b"\n" * 8
    assert next(json_lines.read_lines_compiled(data, ReadOptions())).texts.strings() == [every]


def test_utf8_check_agrees_with_decode_at_every_boundary_of_a_step(monkeypatch):
    monkeypatch.setattr(utf8_kernel, "_MIN_BYTES", 0)
    edges = b"\n\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    rng = random.Random(0)
    for first, second, rest in product(edges, edges, [b"", b"\x80", b"\xbf\x80", b"\x80\n"]):
        for before in (0, 1, 2, *range(59, 66), 122):
            data = b"\n" * before + bytes([first, second]) + rest + b"a" * rng.choice([0, 1, 130])
            valid = data.decode(errors="replace").encode() == data
            assert scan_text(data) == (valid, data.count(b"\n")), data
