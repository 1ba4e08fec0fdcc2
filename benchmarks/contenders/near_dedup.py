"""Find the near duplicates in one JSON Lines file. Imports and reading are off the clock."""

import string
import sys

from benchmarks.contenders.timing import read_documents, report, timed

_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def rensa(path):
    """Lowercase word 5-grams made in Python, 128 hashes, and candidates confirmed as ours are.

    Words come from `translate` and `split`, which are quicker than a regex and keep vowel signs.
    """
    from rensa import RMinHash, RMinHashLSH

    documents, signatures, dropped = read_documents(path), [], 0
    with timed():
        index = RMinHashLSH(threshold=0.8, num_perm=128, num_bands=16)
        for number, text in enumerate(documents):
            words = text.lower().encode().translate(_SPACES).decode().split()
            signature = RMinHash(num_perm=128, seed=0)
            signature.update(
                list(map(" ".join, zip(*(words[n:] for n in range(5)), strict=False))) or [text]
            )
            dropped += any(signature.jaccard(signatures[n]) >= 0.8 for n in index.query(signature))
            index.insert(number, signature)
            signatures.append(signature)
    report(dropped=dropped)


def datatrove(path):
    """Only the first of its four steps, the signatures, with its defaults for English."""
    from datatrove.data import Document
    from datatrove.pipeline.dedup import MinhashDedupSignature

    documents = [Document(text, str(n)) for n, text in enumerate(read_documents(path))]
    step = MinhashDedupSignature("signatures")
    step.get_shingles("A first call loads the word tokenizer.")
    with timed():
        step.run(documents)


if __name__ == "__main__":
    {"rensa": rensa, "datatrove": datatrove}[sys.argv[1]](sys.argv[2])
