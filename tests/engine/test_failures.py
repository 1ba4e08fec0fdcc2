import subprocess
import sys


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
