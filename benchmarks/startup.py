"""How long the command takes before there is any real work."""

from tempfile import TemporaryDirectory

from benchmarks.harness import OURS, Contender
from benchmarks.peers import ROOT, WORK
from benchmarks.tables import cell, print_table

CONFIG = ROOT / "configs" / "hindi_bpe.yml"


def run(bench):
    with TemporaryDirectory(dir=WORK) as cache:
        commands = {
            "`--help`": (["--help"], {}),
            "`validate`": (["validate", CONFIG], {}),
            # Each run has an empty working directory, so a relative folder holds no kernels.
            "`run`, compiling the kernels": (["run", CONFIG], {"NUMBA_CACHE_DIR": "kernels"}),
            "`run`": (["run", CONFIG], {}),
            "`run`, every stage cached": (["run", CONFIG, "--cache-dir", cache], {}),
        }
        rows = []
        for label, (arguments, env) in commands.items():
            contender = Contender(OURS, ["-m", "corpus_pipeline", *arguments], env=env)
            if not env:
                bench.race([contender], repeats=1)  # fills the caches
            rows.append([label, cell(*bench.race([contender]))])
    print_table(f"Start-up, with {CONFIG.name}", ["", OURS], rows)
