"""`tokenize_file.py TOOL TOKENIZER CORPUS`: text to a file of uint16 ids, with another tool.

Only datatrove writes an index, and none takes a digest.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

END_OF_TEXT_ID = 50256
BATCH_BYTES = 8_000_000
BATCH_IDS = 1_000_000


def with_tokenizers(tokenizer_file, corpus):
    """While the library encodes one batch, this thread writes the last and parses the next."""
    import orjson
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    end = np.array([END_OF_TEXT_ID], np.uint32)

    def write(encodings):
        parts = [ids for each in encodings for ids in (np.from_dlpack(each.ids_dlpack), end)]
        out.write(np.concatenate(parts, dtype="<u2", casting="unsafe"))

    with (
        open(corpus, "rb", buffering=1 << 20) as file,
        open("tokens.bin", "wb") as out,
        ThreadPoolExecutor(1) as pool,
    ):
        running = []
        while lines := file.readlines(BATCH_BYTES):
            texts = [orjson.loads(line)["text"] for line in lines]
            running.append(pool.submit(tokenizer.encode_batch, texts, add_special_tokens=False))
            if len(running) == 2:
                write(running.pop(0).result())
        for batch in running:
            write(batch.result())


def with_gigatoken(tokenizer_file, corpus):
    """The least that can be done: it reads the files itself, and no end of text is added."""
    import awkward
    import gigatoken

    files = sorted(Path(corpus).iterdir()) if Path(corpus).is_dir() else [Path(corpus)]
    parquet = files[0].suffix == ".parquet"
    source = (gigatoken.ParquetFileSource if parquet else gigatoken.JsonlFileSource)(files)
    tokenizer = gigatoken.Tokenizer.from_json(Path(tokenizer_file).read_bytes())
    ids = awkward.flatten(tokenizer.encode_files(source)).to_numpy()
    with open("tokens.bin", "wb") as out:
        out.writelines(
            ids[at : at + BATCH_IDS].astype("<u2") for at in range(0, len(ids), BATCH_IDS)
        )


def with_datatrove(tokenizer_file, corpus):
    """One task, since there is one file. The tokenizers library encodes on every core."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer

    reader = JsonlReader(str(Path(corpus).parent), glob_pattern=Path(corpus).name)
    writer = MegatronDocumentTokenizer(".", tokenizer_name_or_path=tokenizer_file)
    LocalPipelineExecutor([reader, writer]).run()


if __name__ == "__main__":
    tool, *paths = sys.argv[1:]
    tools = {
        "tokenizers": with_tokenizers,
        "gigatoken": with_gigatoken,
        "datatrove": with_datatrove,
    }
    tools[tool](*paths)
