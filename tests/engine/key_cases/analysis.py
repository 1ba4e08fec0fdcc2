from tests.engine.key_cases import cases

CASES = [
    *cases(
        "compare",
        {"inputs": ["count_a", "count_b"]},
        changes={"inputs": ["count_b", "count_a"]},
        same={"seed": 1},
    ),
    *cases(
        "evaluate",
        {"tokenizers": ["t"], "inputs": ["a", "b"], "parallel": True},
        changes={
            "tokenizers": ["u"],
            "inputs": ["b", "a"],
            "parallel": False,
            "reference": "b",
            "baseline": "t",
            "special_tokens_in_text": "match",
            "seed": 1,
        },
    ),
    *cases(
        "report",
        {"inputs": ["a"], "model_parameters": 1, "model_width": 1},
        changes={
            "inputs": ["a", "b"],
            "model_parameters": 2,
            "model_width": 2,
            "quote_text": False,
        },
        same={"seed": 1},
    ),
]
