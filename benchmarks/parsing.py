"""The JSON Lines kernel against the libraries that could replace it, on one thread."""

from benchmarks.harness import OURS, Contender, script
from benchmarks.load import escaped
from benchmarks.tables import print_races

ORJSON = "orjson==3.13.0"


def run(bench):
    files = {corpus.name: corpus.path for corpus in bench.corpora}
    files[f"{bench.corpora[0].name}, escaped"] = escaped(bench.corpora[0].path)
    races = {
        name: bench.race(
            [
                Contender(OURS, script("parse", "kernel", path)),
                Contender("pyarrow", script("parse", "pyarrow", path)),
                Contender("orjson", script("parse", "orjson", path), peer=ORJSON),
            ]
        )
        for name, path in files.items()
    }
    print_races("Parsing JSON Lines on one thread", races)
