"""How long the command takes before there is any real work."""

from tempfile import TemporaryDirectory

from benchmarks.commands import stages
from benchmarks.contenders.timing import read_documents
from benchmarks.corpora import of_documents
from benchmarks.harness import OURS, Contender, pipeline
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
        fifty = of_documents("fifty", read_documents(bench.corpora[0].path)[:50])
        contender = Contender(OURS, pipeline(stages(fifty.path, "tokenize")))
        bench.race([contender], repeats=1)
        rows.append(["50 documents to GPT-2 token files", cell(*bench.race([contender]))])
    print_table(f"Start-up, with {CONFIG.name}", ["", OURS], rows)
