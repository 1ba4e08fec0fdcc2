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


@pytest.fixture
def run_with_cache(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    config = {"stages": {"shards": {"kind": "load", "path": str(tmp_path / "a.txt")}}}
    return lambda name: corpus_pipeline.run(config, out=tmp_path / "out", cache_dir=tmp_path / name)


@pytest.mark.parametrize("cache", ["out/shards", "out"])
def test_a_cache_in_the_way_of_a_stage_s_folder_is_named(run_with_cache, cache):
    with pytest.raises(corpus_pipeline.ConfigError, match="is inside the run directory"):
        run_with_cache(cache)


def test_a_cache_inside_the_run_directory_serves_one_run(run_with_cache):
    assert run_with_cache("out/cache").metrics["shards"]["documents"] == 1
    with pytest.raises(corpus_pipeline.ConfigError, match="is inside the run directory"):
        run_with_cache("out/cache")
