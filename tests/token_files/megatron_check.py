"""Hold our Megatron files to megatron-core itself.

    python -m tests.token_files.megatron_check MEGATRON_PYTHON

MEGATRON_PYTHON is the interpreter of an environment that has megatron-core, torch and transformers.
This process runs `tokenize`, and works out each document's ids without it. That interpreter then
builds the same documents with `IndexedDatasetBuilder`, compares every byte, and reads our files
with `IndexedDataset`. It also builds training samples by the recipe in docs/pretraining-data.md.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = 1000  # of 64 tokens, which is several epochs of the starter config's files


def cases():
    """(name, vocabulary size, each document's ids, settings)."""
    for size in (1000, 65_499, 65_500, 130_000):
        chance = random.Random(size)
        lengths = [0, 0, *chance.choices([0, 1, 2, 50, 3000], k=300), 0]
        documents = [[chance.randrange(size - 1) for _ in range(length)] for length in lengths]
        yield f"plain-{size}", size, documents, {}
        yield f"eod-{size}", size, documents, {"eod": "</s>"}
    yield "cut", size, documents, {"eod": "</s>", "max_document_tokens": 40}
    yield "packed", size, documents, {"eod": "</s>", "pack_to": 512}
    yield "shuffled", size, documents, {"eod": "</s>", "shuffle": True}


def expected_documents(documents, size, settings):
    from corpus_pipeline.corpus.hashing import hash_positions

    if settings.get("shuffle"):
        documents = [documents[i] for i in hash_positions(0, 0, len(documents)).argsort()]
    if "eod" in settings:
        room = settings.get("max_document_tokens", sys.maxsize) - 1
        documents = [[*ids[:room], size - 1] if ids else [] for ids in documents]
    if length := settings.get("pack_to"):
        stream = [i for ids in documents for i in ids]
        documents = [stream[at : at + length] for at in range(0, len(stream) - length + 1, length)]
    return documents


def write_ours(folder):
    import corpus_pipeline
    from tests.token_files.reference import word_tokenizer

    for name, size, documents, settings in cases():
        (case := folder / name).mkdir()
        texts = [" " + " ".join(f"w{i}" for i in ids) for ids in documents]
        (case / "in.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
        thrice = 3 * sum(map(len, texts))
        stages = {
            "text": {"kind": "load", "path": str(case / "in.jsonl")},
            # Three rounds make three shards, so three tasks fill each file.
            "corpus": {"kind": "sample", "input": "text", "bytes": thrice, "when_short": "repeat"},
            "vocab": word_tokenizer(case / "vocab", size),
            "ours": {"kind": "tokenize", "input": "corpus", "tokenizer": "vocab", **settings},
        }
        corpus_pipeline.run({"stages": stages}, out=case / "run", cache_dir=folder / ".cache")
        expected = {"size": size, "documents": expected_documents(documents * 3, size, settings)}
        (case / "expected.json").write_text(json.dumps(expected))
    starter = ROOT / "configs/pretraining_data.yml"
    corpus_pipeline.run(starter, out=folder / "starter", cache_dir=folder / ".cache")


def judge(case):
    """What differs, in the environment that has megatron-core."""
    from megatron.core.datasets.indexed_dataset import DType, IndexedDataset, IndexedDatasetBuilder

    size, documents = json.loads((case / "expected.json").read_text()).values()
    builder = IndexedDatasetBuilder(str(case / "theirs.bin"), dtype=DType.optimal_dtype(size))
    for ids in documents:
        builder.add_document(ids, [len(ids)] if ids else [])  # as tools/preprocess_data.py does
    builder.finalize(str(case / "theirs.idx"))
    ours = case / "run/ours/tokens"
    for suffix in (".bin", ".idx"):
        if ours.with_suffix(suffix).read_bytes() != (case / f"theirs{suffix}").read_bytes():
            yield f"{suffix} differs"
    read = IndexedDataset(str(ours))
    if [read[i].tolist() for i in range(len(read))] != [ids for ids in documents if ids]:
        yield "its reader gives other sequences"


def judge_recipe(run):
    """Where Megatron's samples are not as the guide says, given the options that it shows."""
    from megatron.core.datasets.blended_megatron_dataset_builder import (
        BlendedMegatronDatasetBuilder,
    )
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
    from megatron.core.datasets.utils import get_blend_from_list
    from megatron.core.tokenizers import MegatronTokenizer
    from torch import distributed

    guide = (ROOT / "docs/pretraining-data.md").read_text("utf-8")
    paths = {name: str(run / path) for name, path in re.findall(r"--([\w-]+) RUN/(\S+)", guide)}
    train, valid = paths["train-data-path"], paths["valid-data-path"]
    tokenizer = MegatronTokenizer.from_pretrained(
        paths["tokenizer-model"], {"library": "huggingface"}
    )
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # a blend needs a process group, even of one
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)

    def samples(*prefixes):
        config = GPTDatasetConfig(
            blend_per_split=[get_blend_from_list(list(prefixes)), ([valid], None), None],
            path_to_cache=str(run.parent / "megatron-cache"),
            tokenizer=tokenizer,
            random_seed=0,
            sequence_length=64,
            eod_mask_loss=True,
            reset_position_ids=True,
            reset_attention_mask=False,
        )
        builder = BlendedMegatronDatasetBuilder(GPTDataset, [SAMPLES, 1, 0], lambda: True, config)
        return builder.build()[0]

    dataset = samples(train)
    masked = [dataset[i]["tokens"][dataset[i]["loss_mask"] == 0].tolist() for i in range(SAMPLES)]
    our_eod = int(dataset.dataset[0][-1])  # the last id of the first document
    if {i for ids in masked for i in ids} != {our_eod}:
        yield "the loss is not masked at our EOD token"
    if len(samples("0.7", train, "0.3", valid)) < SAMPLES:
        yield "weighted prefixes give too few samples"
    if len(samples(train, valid)) >= SAMPLES:
        yield "unweighted prefixes no longer stop at one epoch"


def main(arguments):
    match arguments:
        case ["--judge", folder]:
            found = {
                f.parent.name: list(judge(f.parent)) for f in Path(folder).glob("*/expected.json")
            }
            for name, problems in sorted(found.items()):
                print(f"{name}: {', '.join(problems) or 'identical, and read back'}")
            recipe = list(judge_recipe(Path(folder, "starter")))
            print(f"the guide's recipe: {', '.join(recipe) or 'its samples are as described'}")
            return int(not found or any(found.values()) or bool(recipe))
        case [python]:
            with tempfile.TemporaryDirectory() as folder:
                write_ours(Path(folder))
                return subprocess.call([python, "-W", "ignore", __file__, "--judge", folder])
    return __doc__


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
