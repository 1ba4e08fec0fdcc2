"""The ids that a tokenizer's post-processor puts around each document."""

from typing import Any, NamedTuple

import numpy as np

from corpus_pipeline.tokenizer.byte_bpe import NotByteBpe
from corpus_pipeline.tokenizer.encoders.huggingface import Encoded
from corpus_pipeline.tokenizer.spec import steps


class Template(NamedTuple):
    before: list[int]
    after: list[int]

    @classmethod
    def of(cls, post_processor: dict[str, Any] | None) -> "Template":
        match [step for step in steps(post_processor) if step["type"] != "ByteLevel"]:
            case []:
                return cls([], [])
            case [{"type": "RobertaProcessing" | "BertProcessing", "cls": first, "sep": last}]:
                return cls([first[1]], [last[1]])
            case [{"type": "TemplateProcessing", "single": template, "special_tokens": tokens}]:
                sides: list[list[int]] = [[]]
                for item in template:
                    if "Sequence" in item:
                        sides.append([])
                    else:
                        sides[-1] += tokens[item["SpecialToken"]["id"]]["ids"]
                if len(sides) == 2:
                    return cls(*sides)
        raise NotByteBpe("its post-processor does more than put tokens around a document")

    @property
    def size(self) -> int:
        return len(self.before) + len(self.after)

    def around(self, documents: Encoded) -> Encoded:
        if not self.size:
            return documents
        ids, lengths = documents
        ends = lengths.cumsum()
        places = np.repeat(np.c_[ends - lengths, ends], list(map(len, self)), axis=1)
        added = np.tile(self.before + self.after, len(lengths))
        return np.insert(ids, places.ravel(), added), lengths + self.size
