import pytest

from corpus_pipeline.reading.loading import reading


@pytest.fixture
def compiled(monkeypatch):
    """Even the smallest JSON Lines file goes to the kernel."""
    monkeypatch.setattr(reading, "KERNEL_BYTES", 0)
