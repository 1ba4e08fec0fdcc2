import random
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from hypothesis import given

from corpus_pipeline.bpe.encode import known_words, word_encoder
from corpus_pipeline.corpus.texts import Texts
from corpus_pipeline.errors import InputError
from corpus_pipeline.pretokenize.patterns import NAMED, SUPERWORD_REGEXES, Pattern
from corpus_pipeline.tokenizer.byte_bpe import ByteBpe, NotByteBpe
from corpus_pipeline.tokenizer.encoders.compiled import CompiledEncoder
from corpus_pipeline.tokenizer.encoders.huggingface import HuggingFaceEncoder
from corpus_pipeline.tokenizer.spec import added_token, read_spec
from tests.pretokenize.tricky_text import documents, random_documents

pytestmark = pytest.mark.library

GPT2, NONE = Pattern.named("gpt2"), Pattern.named("none")
PATTERNS = [NONE, *map(Pattern.of_regex, (*NAMED.values(), *SUPERWORD_REGEXES.values()))]
# Composed and not, in and out of order, Hangul, compatibility forms, and recent additions.
UNSTABLE = "\u0958\u093cनe\u0323\u0307\u1100\u1161\u11a8가\u212bﬁ\u0f73\u1df9\U000105d2\U00011930"
NEW_DIGITS = "\U00011de0\U00016ff4\U0001246f"


@cache
def learned():
    return merges_from(random_documents(150, seed=5), random.Random(0))


def merges_from(texts, chance):
    """Merges of neighbours drawn from the texts, so that they overlap and run deep."""
    tokens, merges = [bytes([byte]) for byte in range(256)], {}
    for text in texts:
        symbols = list(text.encode()[:40])
        while len(symbols) > 1 and chance.random() < 0.97:
            at = chance.randrange(len(symbols) - 1)
            left, right = symbols[at : at + 2]
            if (token := tokens[left] + tokens[right]) not in tokens:
                tokens.append(token)
            symbols[at : at + 2] = [merges.setdefault((left, right), tokens.index(token))]
    return tokens, list(merges)


def make(pattern=GPT2, added=(), **settings):
    spec = ByteBpe(*learned(), {}, pattern, **settings).to_spec()
    vocab = spec["model"]["vocab"]
    for content, flags in dict(added).items():
        token = added_token(content, vocab.setdefault(content, len(vocab)), special=False)
        spec["added_tokens"].append(token | dict.fromkeys(flags.split(), True))
    return spec


def compiled_for(spec, match=False, add=False):
    return CompiledEncoder(
        spec, partial(HuggingFaceEncoder, spec, match_special_tokens=match), match, add
    )


def assert_agrees(spec, strings, match=False, add=False):
    compiled, texts = compiled_for(spec, match, add), Texts.of(strings)
    reference = HuggingFaceEncoder(spec, match_special_tokens=match, add_special_tokens=add)
    (ids, lengths), (expected, expected_lengths) = compiled.encode(texts), reference.encode(texts)
    assert (ids.dtype, lengths.dtype) == (np.uint32, np.int64)
    assert lengths.tolist() == expected_lengths.tolist()
    assert np.array_equal(ids, expected)
    counts = np.zeros(expected.max(initial=0) + 1, np.int64)
    compiled.count(counts, texts, None)  # the words are known by now
    assert np.array_equal(counts, np.bincount(expected, minlength=len(counts)))
    assert compiled.total(texts) == len(expected)


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.name)
def test_ids_are_the_references_under_each_pattern(pattern):
    assert_agrees(make(pattern), random_documents(500))


def test_a_count_is_the_references_for_words_that_are_new_repeated_or_long():
    spec = make(Pattern.named("o200k"))
    texts = Texts.of([*random_documents(300), *(" zqxj" * n + " " * n for n in range(140))])
    compiled, expected = compiled_for(spec), len(HuggingFaceEncoder(spec).encode(texts)[0])
    assert [compiled.total(texts), compiled.total(texts)] == [expected, expected]


@cache
def o200k_encoders():
    spec = make(Pattern.named("o200k"), normalize="nfc")
    return compiled_for(spec), HuggingFaceEncoder(spec)


@given(documents)
def test_ids_are_the_references_on_any_text(strings):
    compiled, reference = (encoder.encode(Texts.of(strings)) for encoder in o200k_encoders())
    assert [array.tolist() for array in compiled] == [array.tolist() for array in reference]


def test_words_of_every_size_merge_alike():
    sizes = [*range(300), 1023, 1024, 1025, 32767, 32768, 40000]
    ascii_text = "".join(random_documents(4000)).encode("ascii", "ignore").decode()
    assert_agrees(make(NONE), [text[:n] for n in sizes for text in (ascii_text, " " * n)])


@pytest.mark.parametrize("seed", range(12))
def test_characters_start_out_merged_only_where_that_is_safe(seed):
    """A few characters that share bytes, and merges that cut across them at any rank."""
    chance = random.Random(seed)
    strings = ["".join(chance.choices("ああいぁ亁亂Ёёa𐁁", k=8)) for _ in range(300)]
    spec = ByteBpe(*merges_from(strings[:8], chance), {}, NONE).to_spec()
    if seed % 2:
        chance.shuffle(spec["model"]["merges"])
    assert_agrees(spec, strings)


def test_merges_in_any_order_and_listed_twice():
    spec = make(NONE)
    spec["model"]["merges"] += spec["model"]["merges"][:200]
    random.Random(0).shuffle(spec["model"]["merges"])
    assert_agrees(spec, random_documents(300))


@pytest.mark.parametrize("pattern", [GPT2, NONE])
def test_ignore_merges_takes_a_word_that_is_a_token_whole(pattern):
    spec = make(pattern, {"x y": "special", "xyz": "special"}, ignore_merges=True)
    del spec["model"]["merges"][100:]
    assert_agrees(spec, [*random_documents(300), "x y", "xyz"])


@pytest.mark.parametrize("form", ["nfc", "nfd", "nfkc", "nfkd"])
def test_normal_forms_are_the_references(form):
    assert_agrees(make(normalize=form), random_documents(500, extra=UNSTABLE * 5))


def test_a_digit_splitter_comes_before_the_pattern():
    spec = make()
    steps = [{"type": "Digits", "individual_digits": True}, spec["pre_tokenizer"]]
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    assert_agrees(spec, random_documents(1000, extra=[*NEW_DIGITS, *"123456789"]))


@pytest.mark.parametrize("match", [False, True])
@pytest.mark.parametrize("prefix_space", [False, True])
def test_added_tokens_are_found_as_the_reference_finds_them(match, prefix_space):
    added = {
        "<s>": "special",
        "s>a": "",
        "<s": "",
        "@": "",
        "  ": "normalized",
        "    ": "normalized",
        "a@b": "normalized",
        "e\u0301!": "normalized",
        "<e>": "special normalized",
        "<mask>": "special lstrip",
        "<r>": "rstrip",
        "one": "single_word",
    }
    spec = make(added=added, normalize="nfc")
    spec["pre_tokenizer"]["add_prefix_space"] = prefix_space
    assert_agrees(spec, random_documents(700, extra=[*added, "é!", "\u0338"] * 3), match)


def test_a_byte_that_the_vocabulary_lacks_is_treated_as_the_reference_treats_it():
    spec = make()
    del spec["model"]["vocab"]["#"]
    assert_agrees(spec, ["#", "!#!", "##'#.#", "#" * 300, "!#" * 300, "a"])


def test_a_template_puts_its_tokens_around_every_document():
    spec = make(added={"<s>": "special", "</s>": "special lstrip"})
    first, last = (token["id"] for token in spec["added_tokens"])
    items = [("SpecialToken", "a"), ("Sequence", "A"), ("SpecialToken", "z")]
    single = [{kind: {"id": name, "type_id": 0}} for kind, name in items]
    tokens = {
        "a": {"id": "a", "ids": [first], "tokens": ["<s>"]},
        "z": {"id": "z", "ids": [last, first], "tokens": ["</s>", "<s>"]},
    }
    spec["post_processor"] = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": tokens,
    }
    for add in (False, True):
        assert_agrees(spec, ["", "a b", " </s>", "", "c </s>", ""], match=True, add=add)
    assert_agrees(spec, [], add=True)


def test_a_full_table_grows_then_starts_again_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(word_encoder, "WINDOW_BYTES", 256)
    monkeypatch.setattr(word_encoder, "_idle", [])
    monkeypatch.setattr(known_words, "MIN_ENTRIES", 16)
    monkeypatch.setattr(known_words, "MAX_ENTRIES", 256)
    spec, strings = make(added={"xyz": "special"}, ignore_merges=True), random_documents(300)
    del spec["model"]["merges"][-20:]
    assert_agrees(spec, [*strings, "xyz"])
    compiled = compiled_for(make())
    compiled.encode(Texts.of(strings))
    assert len(compiled._words._known.table().entries) == 256 * known_words.ENTRY_CELLS


def test_words_that_begin_alike_stay_apart():
    words = [start * size + end for start in "a\0" for size in range(100) for end in ("", "b", "é")]
    assert_agrees(make(NONE), words * 2)


@pytest.mark.parametrize("seed", range(8))
def test_unspaced_text_is_split_only_where_no_token_can_span(seed, monkeypatch):
    monkeypatch.setattr(word_encoder, "WINDOW_BYTES", 200)
    monkeypatch.setattr(word_encoder, "_idle", [])
    chance = random.Random(seed)
    characters = [*"ああいぁ亁亂、 a", *(chr(chance.randrange(0x4E00, 0xA000)) for _ in range(9))]
    strings = ["".join(chance.choices(characters, k=chance.choice([4, 99]))) for _ in range(300)]
    tokens, merges = merges_from([text[:4] for text in strings[:25]], chance)
    whole = ["あ亂亁".encode(), "亂".encode()] if seed % 4 == 3 else []
    tokens = [*dict.fromkeys([*tokens, *whole])]
    spec = ByteBpe(tokens, merges, {}, GPT2, ignore_merges=bool(seed % 2)).to_spec()
    assert_agrees(spec, [*strings, "あ亂亁", "あ亂亁あ"])


def test_memory_is_used_again_only_once_its_ids_are_gone():
    compiled, held, addresses = compiled_for(make()), {}, set()
    for number in range(60):
        ids = compiled.encode(Texts.of([f"{number} " * 50_000]))[0]
        addresses.add(ids.ctypes.data)
        if number % 20 == 0:
            held[ids[5:].tobytes()] = ids[5:]
    assert all(before == now.tobytes() for before, now in held.items())
    assert len(addresses) < 10


def test_threads_share_an_encoder_while_its_table_is_renewed(monkeypatch):
    monkeypatch.setattr(known_words, "MIN_ENTRIES", 1024)
    monkeypatch.setattr(known_words, "MAX_ENTRIES", 8192)
    compiled, reference = compiled_for(make()), HuggingFaceEncoder(make())
    batches = [Texts.of(random_documents(500, seed)) for seed in range(4)] * 6
    with ThreadPoolExecutor(4) as pool:
        for texts, (ids, _) in zip(batches, pool.map(compiled.encode, batches), strict=True):
            assert np.array_equal(ids, reference.encode(texts)[0])


def test_other_threads_encode_while_one_waits_for_a_new_table(monkeypatch):
    monkeypatch.setattr(known_words, "MIN_ENTRIES", 1024)
    began, may_end, renew = Event(), Event(), known_words.KnownWords._renew

    def slowly(known):
        began.set()
        may_end.wait(30)
        renew(known)

    monkeypatch.setattr(known_words.KnownWords, "_renew", slowly)
    compiled, texts = compiled_for(make()), Texts.of(random_documents(2000, 0))
    expected = HuggingFaceEncoder(make()).encode(texts)[0]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(compiled.encode, texts)
        assert began.wait(30)
        ids, _ = compiled.encode(texts)
        assert not waiting.done()
        may_end.set()
    assert np.array_equal(ids, expected)
    assert np.array_equal(waiting.result()[0], expected)


def test_a_word_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(word_encoder, "MAX_WORD_BYTES", 100_000)
    with pytest.raises(InputError, match="a word of over 100 kB"):
        compiled_for(make()).encode(Texts.of(["a" * 200_000]))


def test_a_run_of_a_million_bytes_merges_to_the_end():
    tokens = [bytes([byte]) for byte in range(256)] + [b"aa", b"aaaa"]
    spec = ByteBpe(tokens, [(97, 97), (256, 256)], {}, GPT2).to_spec()
    ids, _ = compiled_for(spec).encode(Texts.of(["a" * 1_200_003]))
    assert ids.tolist() == [257] * 300_000 + [256, 97]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"normalizer": {"type": "Lowercase"}}, "Lowercase"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "neither the byte-level alphabet"),
        ({"model": {"type": "WordPiece", "vocab": {}}}, "WordPiece"),
        ({"pre_tokenizer": make(Pattern.of_regex("a+"))["pre_tokenizer"]}, "pattern"),
    ],
)
def test_other_tokenizers_are_left_to_the_reference_with_the_reason(change, reason):
    with pytest.raises(NotByteBpe, match=reason):
        compiled_for(make() | change)


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "EleutherAI/pythia-70m",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_published_tokenizers_agree_in_twenty_languages(name, shared_data):
    from huggingface_hub import hf_hub_download

    spec = read_spec(Path(hf_hub_download(name, "tokenizer.json")))
    prose = [file.read_text()[:10_000] for file in sorted(shared_data.glob("parallel/*.txt"))]
    tricky = random_documents(300, extra=["<|endoftext|>", "<mask>", "\x04", *UNSTABLE])
    assert_agrees(spec, prose + tricky, match=True, add=True)
