import json
from dataclasses import replace

import pytest

from corpus_pipeline.cli import decode, encode
from corpus_pipeline.errors import InputError
from tests.tokenizer.samples import END, handmade, library_ids, written


@pytest.fixture
def folder(tmp_path):
    bpe = handmade(extra=["ह".encode(), "ि".encode(), END.encode()], ignore_merges=True)
    bpe = replace(bpe, special_tokens={END: 258}, pattern=bpe.pattern.of_regex("."))
    return str(written(bpe, tmp_path).parent)


def test_pieces_are_readable_in_devanagari(folder, capsys):
    encode.command(folder, "हिन\n")
    assert capsys.readouterr().out.splitlines() == [
        " id  piece   completes",
        '256  "ह"',
        '257  "◌ि"',
        r'224  "\xe0"',
        r'164  "\xa4"',
        r'168  "\xa8"  न',
        r' 10  "\n"',
        "",
        "6 tokens: 256 257 224 164 168 10",
    ]


def test_text_survives_a_pipe_from_encode_to_decode(folder, cli):
    text = f"हिन्दी\n\x1b[0m {END} "
    encoded = cli("encode", folder, "--json", "--match-special-tokens", stdin=text)
    assert [json.loads(encoded.stdout)["ids"]] == library_ids(
        f"{folder}/tokenizer.json", [text], match=True
    )
    assert cli("decode", folder, stdin=encoded.stdout).stdout == text


@pytest.mark.parametrize("ids", [["256", "257", "258"], ["256,257,258"], ["[256,", "257,", "258]"]])
def test_ids_are_read_as_people_paste_them(ids, folder, capsys):
    decode.command(folder, ids, skip_special_tokens=True, as_json=True)
    assert json.loads(capsys.readouterr().out) == {
        "text": "हि",
        "ids": [256, 257, 258],
        "pieces": ["ह", "ि", END],
    }


def test_a_terminal_is_not_sent_control_codes(folder, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    decode.command(folder, ["27", "10", "97"])
    assert capsys.readouterr().out == "\\x1b\na\n"


def test_lost_text_is_a_warning(folder, tmp_path, capsys):
    encode.command(folder, "aह")
    assert capsys.readouterr().err == ""
    ascii_only = replace(handmade(), tokens=handmade().tokens[:128])
    encode.command(str(written(ascii_only, tmp_path / "ascii")), "aह")
    assert "no token for 3 of 4 bytes" in capsys.readouterr().err
    model = {"type": "WordLevel", "vocab": {"a": 0, "?": 1}, "unk_token": "?"}
    (file := tmp_path / "words.json").write_text(json.dumps({"model": model}))
    encode.command(str(file), "b")
    assert "unknown token makes up 1 of 1 token" in capsys.readouterr().err


def test_bad_input_is_named(folder):
    with pytest.raises(InputError, match=r"'1\.5' is not an id"):
        decode.command(folder, ["1.5"])
    with pytest.raises(InputError, match=r"byte 1 \(0xe9\) is not UTF-8"):
        encode.command(folder, "a\udce9")
