"""Comparing dates that are written as text. A date must begin with its year."""

import re
from datetime import datetime
from typing import NamedTuple

_MONTH = (
    "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    "(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
# Forms whose order as text is not their order in time: 25/06/2015, 6/2015, 5 May 2020, 9:30.
DATE_LIKE = (
    r"(?i)^\s*(\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}(\D|$)|\d{1,2}[-/]\d{4}\s*$|\d{4}\s?[年년]"
    rf"|([a-z]+,? )?(\d{{1,2}}[a-z.]*[- /]{_MONTH}|{_MONTH}\.?[- /]\d{{1,2}}[a-z]*|{_MONTH})"
    r"\.?,?[- /](\d\d:[\d:]+ ([a-z0-9+]+ )?)?\d\d(\d\d)?(\D|$)|\d:\d\d|\d\d:\d\d(:\d\d)? ?[ap]m)"
)
_YEAR_FIRST = re.compile(
    r"(\d{4})(?:-(\d\d)|([-/.])(\d\d?)\3(\d\d?)(?:[T ](\d\d[\d:.,]*) ?(Z|UTC|[-+][\d:]+)?)?)"
)


class Period(NamedTuple):
    """A month, a day, an hour or something shorter, according to how much of it was written."""

    start: datetime
    characters: int  # how much of the ISO form was written: 7 for a month, 10 for a day

    @classmethod
    def parse(cls, text: str) -> "Period | None":
        if not (match := _YEAR_FIRST.fullmatch(text.strip())):
            return None
        year, only_month, _, month, day, time, zone = match.groups("")
        written = f"{year}-{only_month}" if only_month else f"{year}-{month:0>2}-{day:0>2}"
        written += f"T{time}" if time else ""
        whole = written + ("-01" if only_month else zone.replace("UTC", "Z"))
        try:
            return cls(datetime.fromisoformat(whole), len(written))
        except ValueError:
            return None

    def compare(self, moment: datetime) -> int:
        """Return -1, 0 or 1 for a moment before, within or after the period.

        A period with a time zone needs a moment with one. Otherwise clocks compare as written.
        """
        if self.start.tzinfo:
            moment = moment.astimezone(self.start.tzinfo)
        own, other = (
            time.replace(tzinfo=None).isoformat(timespec="microseconds")[: self.characters]
            for time in (self.start, moment)
        )
        return (other > own) - (other < own)
