"""Two stages of one's own. From this folder: corpus-pipeline run tidy.yml --plugin my_stages.py"""

import re
from typing import Literal

from corpus_pipeline import Document, DocumentFilter, DocumentRewriter


class DropShouting(DocumentFilter):
    """Drop documents that are mostly capitals."""

    kind: Literal["drop_shouting"]
    max_share: float = 0.5

    def keep(self, document: Document) -> bool:
        return sum(map(str.isupper, document.text)) <= self.max_share * len(document.text)


class MaskNumbers(DocumentRewriter):
    """Replace each long run of digits, such as a phone number."""

    kind: Literal["mask_numbers"]
    min_digits: int = 7
    mask: str = "<number>"

    def rewrite(self, document: Document) -> str:
        return re.sub(rf"\d{{{self.min_digits},}}", lambda match: self.mask, document.text)
