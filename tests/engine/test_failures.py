import subprocess
import sys

import pytest

import corpus_pipeline


def test_numpy_s_short_write_is_told_as_a_full_disk(tmp_path):
    program = """if True:
        import resource, numpy
        from corpus_pipeline.engine.failures import explained
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        with explained():
            numpy.save("a.npy", numpy.zeros(100_000))
    """
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert b"PipelineError: the disk is full at" in result.stderr


@pytest.mark.parametrize(("cache", "exists"), [("out/corpus", False), ("out/cache", True)])
def test_a_cache_in_the_way_of_the_run_directory_is_named(tmp_path, cache, exists):
    (tmp_path / "a.txt").write_text("a")
    if exists:
        (tmp_path / cache).mkdir(parents=True)
    config = {"stages": {"corpus": {"kind": "load", "path": str(tmp_path / "a.txt")}}}
    with pytest.raises(corpus_pipeline.ConfigError, match="is inside the run directory"):
        corpus_pipeline.run(config, out=tmp_path / "out", cache_dir=tmp_path / cache)
