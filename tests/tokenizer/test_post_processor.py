import pytest

from corpus_pipeline.tokenizer.post_processor import template, with_bos_and_eos

IDS = {"<s>": 0, "</s>": 2, "<B>": 8, "<E>": 9}
ROBERTA = {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}
BERT = ROBERTA | {"type": "BertProcessing"}
SAME = (("<s>", "<s>"), ("</s>", "</s>"))


def pair_of(step):
    return " ".join("{id}:{type_id}".format(**next(iter(item.values()))) for item in step["pair"])


@pytest.mark.parametrize(
    ("step", "roles", "add_bos", "expected"),
    [
        (ROBERTA, SAME, False, "A:0 </s>:0 </s>:0 B:0 </s>:0"),
        (ROBERTA, (("<s>", "<B>"), ("</s>", "<E>")), None, "<B>:0 A:0 <E>:0 <E>:0 B:0 <E>:0"),
        (BERT, ((None, "<B>"), (None, None)), True, "<B>:0 <s>:0 A:0 </s>:0 B:1 </s>:1"),
        (
            template(["<s>"], ["<s>"], IDS),
            (("<s>", "<s>"), ("<s>", "<E>")),
            None,
            "<s>:0 A:0 <E>:0 <s>:1 B:1 <E>:1",
        ),
    ],
)
def test_only_the_tokens_whose_roles_change_are_replaced(step, roles, add_bos, expected):
    edited = with_bos_and_eos(step, *roles, add_bos, IDS)
    assert pair_of(edited) == expected
    assert all(token["ids"] == [IDS[name]] for name, token in edited["special_tokens"].items())


def test_unchanged_roles_leave_the_post_processor_alone():
    assert with_bos_and_eos(ROBERTA, *SAME, True, IDS) is ROBERTA
    assert with_bos_and_eos(None, (None, "<B>"), (None, "<E>"), None, IDS) is None
