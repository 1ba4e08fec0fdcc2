import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path

import pytest

import corpus_pipeline
from corpus_pipeline import PipelineError
from corpus_pipeline.engine import cluster as cluster_module
from corpus_pipeline.engine.cache.store import Cache
from corpus_pipeline.engine.cluster import connected
from tests.engine import faults
from tests.engine.dask_cluster import Cluster
from tests.engine.runs import COMMAND, EVERY_STAGE, artifacts, computed, manifest_of, wait_until
from tests.support import EXAMPLES, ROOT, install_plugin

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        cluster.add_workers(2)
        yield cluster


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("local")):
        return artifacts(corpus_pipeline.run(EVERY_STAGE).path)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arguments(cluster, out="out"):
    return ["run", str(EVERY_STAGE), "--scheduler", cluster.address, "--out", out]


def test_a_cluster_gives_the_same_bytes_and_a_local_run_reuses_them(cluster, local, cli):
    result = cli(*arguments(cluster))
    assert result.returncode == 0, result.stderr
    assert artifacts("out") == local
    assert "compiled encoder" in Path("out/run.log").read_text()  # a worker's message
    assert computed(corpus_pipeline.run(EVERY_STAGE).manifest) == []


def test_the_driver_opens_no_text_and_no_ids(cluster):
    program = """if True:
        import sys
        from corpus_pipeline.cli.main import main
        def note(event, arguments):
            if event == "open" and str(arguments[0]).endswith((".utf8", ".jsonl")):
                print("opened", arguments[0])
        sys.addaudithook(note)
        main()
    """
    stages = {
        "text": {"kind": "load", "path": "builtin:hindi", "document_per": "paragraph"},
        "clean": {"kind": "clean", "input": "text", "strip_lines": True},
        "bpe": {"kind": "train_bpe", "input": "clean", "vocab_size": 300},
        "ids": {"kind": "tokenize", "input": "clean", "tokenizer": "bpe"},
        "count": {"kind": "count", "input": "clean", "tokenizer": "bpe"},
        "quality": {"kind": "evaluate", "inputs": ["clean"], "tokenizers": ["bpe"]},
    }
    Path("c.yml").write_text(json.dumps({"stages": stages}))
    command = [sys.executable, "-c", program, "run", "c.yml", "--scheduler", cluster.address]
    opened = subprocess.check_output([*command, "--quiet"], text=True).splitlines()
    assert {Path(line).name for line in opened} == {"dropped.jsonl", "skipped_files.jsonl"}


def test_a_killed_driver_resumes_to_the_same_bytes(cluster, local, cli):
    killed = [sys.executable, "-P", faults.__file__, "dataset", "14", *arguments(cluster, "killed")]
    assert subprocess.run(killed).returncode == -signal.SIGKILL
    assert cli(*arguments(cluster)).returncode == 0
    assert artifacts("out") == local
    assert computed(manifest_of("out"))[0] == "dataset"
    assert "dataset: resumed" in Path("out/run.log").read_text()


def test_a_worker_killed_in_the_middle_of_a_shard_costs_nothing(cluster, local, tmp_path):
    # Each worker of this cluster runs sitecustomize; the first to write a cleaned shard dies.
    (tmp_path / "sitecustomize.py").write_text(f"""if True:
        import os, sys
        def die_once(event, arguments):
            if event == "open" and str(arguments[0]).endswith("/text.npy"):
                try:
                    os.mkdir({str(tmp_path / "died")!r})
                except FileExistsError:
                    return
                os.kill(os.getpid(), 9)
        sys.addaudithook(die_once)
    """)
    with closing(Cluster(tmp_path)) as frail:
        frail.add_workers(2, {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"})
        subprocess.run([*COMMAND, *arguments(frail)], check=True)
        assert {worker.poll() for worker in frail.workers} == {None, -signal.SIGKILL}
        assert artifacts("out") == local

        # Then the scheduler is lost in the middle of a run.
        command = [*COMMAND, *arguments(frail, "lost"), "--cache-dir", "empty"]
        driver = subprocess.Popen(command, stderr=subprocess.PIPE)
        wait_until(lambda: os.path.exists("lost/hindi"))
        frail.close()
        assert driver.wait(timeout=60) == 3
        message = driver.stderr.read().decode()
        assert "scheduler is lost" in message
        assert "Traceback" not in message


def test_a_bad_record_gives_the_same_message_and_status(cluster, cli):
    Path("a.jsonl").write_text('{"text": "a"}\n{"txt": "b"}\n')
    Path("c.yml").write_text("stages: {text: {kind: load, path: a.jsonl}}")
    here = cli("run", "c.yml", "--json")
    there = cli("run", "c.yml", "--json", "--scheduler", cluster.address)
    assert here.returncode == there.returncode == 3
    assert json.loads(here.stdout)["error"] == json.loads(there.stdout)["error"]
    assert "a.jsonl:2" in there.stderr


def test_quick_tasks_travel_together_and_all_values_before_an_error_arrive(cluster, monkeypatch):
    sent, values, submit = [], [], cluster_module.ClusterExecutor._submit

    def recording(self, work, bundle):
        sent.append(bundle)
        return submit(self, work, bundle)

    monkeypatch.setattr(cluster_module.ClusterExecutor, "_submit", recording)
    with connected(cluster.address, Cache(Path("cache"))) as executor:
        assert list(executor.map(int, list(map(str, range(1000))))) == list(range(1000))
        assert len(sent) < 100
        for bad in (300, 301):  # at least one of them is inside a bundle
            values.clear()
            with pytest.raises(ValueError, match="bad"):
                values.extend(executor.map(int, [*range(bad), "bad", *range(700)]))
            assert values == list(range(bad))


def test_workers_with_other_versions_are_refused(cluster, monkeypatch):
    other = dict(cluster_module._software()) | {"tokenizers": "0.1"}
    monkeypatch.setattr(cluster_module, "_software", lambda: tuple(other.items()))
    refusal = pytest.raises(PipelineError, match=r"has tokenizers .* \(driver: 0\.1\)")
    with refusal, connected(cluster.address, Cache(Path("cache"))):
        pass


def test_workers_that_do_not_share_the_cache_are_refused(cluster):
    elsewhere = Path("/proc/self/cwd/cache")  # another folder for each process
    if not elsewhere.parent.exists():
        pytest.skip("needs Linux's /proc")
    refusal = pytest.raises(PipelineError, match="does not share the cache")
    with refusal, connected(cluster.address, Cache(elsewhere)):
        pass


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler_is_given_up_on(monkeypatch, listens):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(PipelineError, match="no Dask scheduler answers"):
            connected(address, Cache(Path("cache"))).__enter__()


def test_tls_without_certificates_says_where_to_name_them():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(PipelineError, match="COMM__TLS__CLIENT__CERT") as caught:
            connected(address, Cache(Path("cache"))).__enter__()
    assert caught.value.exit_status == 2


def test_without_dask_the_flag_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PipelineError, match=r"corpus-pipeline\[dask\]") as caught:
        connected("tcp://127.0.0.1:1", Cache(Path("cache"))).__enter__()
    assert caught.value.exit_status == 2


def test_plug_ins_run_on_workers_from_a_file_and_from_a_package(cluster, cli, tmp_path):
    config, file = EXAMPLES / "plugins" / "tidy.yml", EXAMPLES / "plugins" / "my_stages.py"
    expected = artifacts(corpus_pipeline.run(config, plugins=[file], cache_dir="local").path)
    on_cluster = ["run", config, "--scheduler", cluster.address, "--out"]
    assert cli(*on_cluster, "file", "--plugin", file).returncode == 0
    assert artifacts("file") == expected

    env = install_plugin(tmp_path / "site")
    assert "a worker cannot load" in cli(*on_cluster, "absent", env=env).stderr
    with closing(Cluster(tmp_path)) as equipped:
        equipped.add_workers(1, env)
        result = cli("run", config, "--scheduler", equipped.address, "--out", "package", env=env)
    assert result.returncode == 0, result.stderr
    assert artifacts("package")["text/corpus.jsonl"] == expected["text/corpus.jsonl"]
