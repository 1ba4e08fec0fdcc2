def test_several_keys_give_their_product_with_values_as_written(load):
    config = load("""
        vars:
          sizes: [1e3, 010]
        stages:
          cut:
            for_each: {size: "${sizes}", lang: [hin, no]}
            kind: sample
            input: corpus-${lang}
            bytes: ${size}
          corpus:
            for_each: {lang: [hin, no]}
            kind: load
            path: /${lang}.txt
    """)
    assert list(config.stages) == [
        *("corpus-hin", "cut-1e3-hin", "cut-010-hin"),
        *("corpus-no", "cut-1e3-no", "cut-010-no"),
    ]
    assert (config.stages["cut-010-no"].input, config.stages["cut-010-no"].bytes) == (
        "corpus-no",
        10,
    )


def test_named_members_bind_their_own_values(load):
    config = load("""
        stages:
          corpus:
            for_each: {hindi: {field: text}, code: {field: content}}
            kind: load
            path: /a
            text_field: ${field}
    """)
    fields = {name: stage.text_field[0] for name, stage in config.stages.items()}
    assert fields == {"corpus-hindi": "text", "corpus-code": "content"}


SWEEP = """
    stages:
      report: {kind: report}
      corpus: {for_each: {lang: [a, b]}, kind: load, path: /x}
      parts: {for_each: {lang: [a, b]}, kind: split, input: "corpus-${lang}", holdout: 0.5}
      tok: {kind: load_tokenizer, path: /t}
      quality: {kind: evaluate, tokenizers: tok, inputs: [parts.holdout]}
    checks:
      - {metric: corpus.bytes, min: 1kB}
      - {metric: parts.train.bytes, max: {metric: parts.bytes, times: 0.9}}
      - {metric: quality.tok.parts.holdout.tokens, min: 1}
"""


def test_a_family_stands_for_its_members_in_lists_and_checks(load):
    config = load(SWEEP)
    assert config.stages["quality"].inputs == ["parts-a.holdout", "parts-b.holdout"]
    assert [check.metrics for check in config.checks] == [
        ["corpus-a.bytes"],
        ["corpus-b.bytes"],
        ["parts-a.train.bytes", "parts-a.bytes"],
        ["parts-b.train.bytes", "parts-b.bytes"],
        ["quality.tok.parts-a.holdout.tokens"],
        ["quality.tok.parts-b.holdout.tokens"],
    ]


def test_a_report_comes_last_and_reads_every_other_stage(load):
    *others, last = load(SWEEP).stages.items()
    assert last[0] == "report"
    assert sorted(last[1].inputs) == sorted(name for name, _ in others)


def test_only_keeps_ancestors_and_the_checks_that_they_answer(load):
    config = load(SWEEP).only(["parts-b"])
    assert list(config.stages) == ["corpus-b", "parts-b"]
    assert [check.metric for check in config.checks] == ["corpus-b.bytes", "parts-b.train.bytes"]
    assert list(load(SWEEP).only(["corpus"]).stages) == ["corpus-a", "corpus-b"]
