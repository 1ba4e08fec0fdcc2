"""Judge the documents of one JSON Lines file. Imports, reading and loading are off the clock."""

import sys

from benchmarks.contenders.timing import read_documents, report, timed

_LANGUAGES = {"eng": "eng_Latn", "hin": "hin_Deva"}


def datatrove(path, corpus):
    """Its Gopher repetition, Gopher quality and FineWeb filters, each on every document."""
    from datatrove.data import Document
    from datatrove.pipeline import filters

    kinds = (
        filters.GopherRepetitionFilter,
        filters.GopherQualityFilter,
        filters.FineWebQualityFilter,
    )
    steps = [kind(language=_LANGUAGES[corpus]) for kind in kinds]
    documents = [Document(text, str(n)) for n, text in enumerate(read_documents(path))]
    steps[0].filter(Document("A first call loads the word tokenizer.", ""))
    with timed():
        verdicts = [[step.filter(document) for step in steps] for document in documents]
    report(repetition=[own[0] is True or own[0][1] for own in verdicts])


def fasttext(path, model):
    from fasttext import load_model

    documents, predict = read_documents(path), load_model(model).predict
    with timed():
        for text in documents:
            predict(text.replace("\n", " "))


if __name__ == "__main__":
    {"datatrove": datatrove, "fasttext": fasttext}[sys.argv[1]](*sys.argv[2:])
