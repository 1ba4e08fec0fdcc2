import pytest

from tests.stages.selecting import documents_of


@pytest.fixture
def apply(run_stages, load_documents):
    """`all` is the documents in three shards, and `out` is the stage with these settings."""

    def apply(documents, kind, **settings):
        third = -(-len(documents) // 3)
        parts = [documents[at : at + third] for at in range(0, len(documents), third)]
        stages = {f"p{i}": load_documents(part, f"p{i}.jsonl") for i, part in enumerate(parts)}
        weights = {f"p{i}": len("".join(part).encode()) for i, part in enumerate(parts)}
        stages["all"] = {"kind": "mix", "weights": weights}
        run = run_stages(stages | {"out": {"kind": kind, "input": "all", **settings}})
        assert documents_of(run, "all") == documents
        return run

    return apply
