"""`tokenize_file.py TOOL TOKENIZER CORPUS`: JSON Lines to tokens.bin, as a careful script does it.

The ids are uint16, with GPT-2's end of text after each document. There is no index and no digest.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

END_OF_TEXT = 50256
BATCH_BYTES = 8_000_000
BATCH_DOCUMENTS = 1000


def with_tokenizers(tokenizer_file, corpus, out):
    """While the library encodes one batch, this thread writes the last and parses the next."""
    import orjson
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    end = np.array([END_OF_TEXT], np.uint32)

    def write(encodings):
        parts = [ids for each in encodings for ids in (np.from_dlpack(each.ids_dlpack), end)]
        out.write(np.concatenate(parts, dtype="<u2", casting="unsafe"))

    with open(corpus, "rb", buffering=1 << 20) as file, ThreadPoolExecutor(1) as pool:
        running = []
        while lines := file.readlines(BATCH_BYTES):
            texts = [orjson.loads(line)["text"] for line in lines]
            running.append(pool.submit(tokenizer.encode_batch, texts, add_special_tokens=False))
            if len(running) == 2:
                write(running.pop(0).result())
        for batch in running:
            write(batch.result())


def with_gigatoken(tokenizer_file, corpus, out):
    """It reads the file itself, and gives all the ids at once."""
    import awkward
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_json(Path(tokenizer_file).read_bytes())
    documents = tokenizer.encode_files(gigatoken.JsonlFileSource([corpus]))
    ids = awkward.flatten(documents).to_numpy()
    borders = np.r_[0, awkward.num(documents).to_numpy().cumsum()]

    def ended(first):
        own = borders[first : first + BATCH_DOCUMENTS + 1]
        return np.insert(ids[own[0] : own[-1]].astype("<u2"), own[1:] - own[0], END_OF_TEXT)

    with ThreadPoolExecutor(1) as pool:
        out.writelines(pool.map(ended, range(0, len(documents), BATCH_DOCUMENTS)))


if __name__ == "__main__":
    tool, *paths = sys.argv[1:]
    with open("tokens.bin", "wb") as tokens:
        {"tokenizers": with_tokenizers, "gigatoken": with_gigatoken}[tool](*paths, tokens)
