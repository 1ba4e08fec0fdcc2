"""`balance.py TOOL REGEX VOCAB_SIZE INPUT`: from strings in memory to a balanced tokenizer.

INPUT is JSON: for each language, its `documents`, the `balance` lines and the `held_out` lines.
"""

import json
import sys
from pathlib import Path

from benchmarks.contenders.timing import report, timed


def ours(languages, regex, vocab_size, balanced=True):
    from corpus_pipeline import train_bpe

    texts = {name: language["documents"] for name, language in languages.items()}
    parallel = [language["balance"] for language in languages.values()]
    if not balanced:
        texts, parallel = [document for own in texts.values() for document in own], None
    return train_bpe(texts, vocab_size, pattern={"regex": regex}, balance_on=parallel).encode


def unbalanced(languages, regex, vocab_size):
    return ours(languages, regex, vocab_size, balanced=False)


def parity(languages, regex, vocab_size):
    from tokenizers import Regex, Tokenizer, models, trainers
    from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

    tokenizer = Tokenizer(models.BPE())
    steps = [Split(Regex(regex), "isolated"), ByteLevel(False, use_regex=False)]
    tokenizer.pre_tokenizer = Sequence(steps)
    trainer = trainers.ParityBpeTrainer(
        vocab_size - 256, initial_alphabet=ByteLevel.alphabet(), show_progress=False
    )
    trainer.train_from_iterator(
        tokenizer,
        train_iterators=[iter(language["documents"]) for language in languages.values()],
        dev_iterators=[iter(language["balance"]) for language in languages.values()],
    )
    return lambda text: tokenizer.encode(text).ids


def main(tool, regex, vocab_size, path):
    train = {"ours": ours, "unbalanced": unbalanced, "parity": parity}[tool]
    languages = json.loads(Path(path).read_bytes())
    few = {name: own | {"documents": own["balance"]} for name, own in languages.items()}
    train(few, regex, 300)  # loads what is loaded late
    with timed():
        encode = train(languages, regex, int(vocab_size))
    costs = [sum(len(encode(line)) for line in own["held_out"]) for own in languages.values()]
    report(costs=costs)


if __name__ == "__main__":
    main(*sys.argv[1:])
