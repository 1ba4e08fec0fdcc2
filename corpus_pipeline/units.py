"""Sizes, counts and lists as people type and read them."""

import re
from collections.abc import Iterable
from decimal import Decimal

_NUMBER = r"\d+(?:_\d+)*(?:\.\d+)?(?:e\+?\d{1,2})?"
_BYTE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base ** (power + 1)
    for power, prefix in enumerate("kmgtp")
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def parse_count(text: str) -> int:
    """Read `32000`, `32_000` or `1e6`."""
    if re.fullmatch(f"[-+]?{_NUMBER}", text.strip().lower()):
        number = Decimal(text)
        if number == int(number):
            return int(number)
    raise ValueError(f"{text!r} is not a whole number. Write it like 32000, 32_000 or 1e6.")


def parse_amount(text: str) -> int:
    """Read a count, or a multiple such as `300k`, `18M`, `2B` or `1.5T`."""
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmbt])", text.strip().lower()):
        return int(Decimal(match[1]) * 1000 ** ("kmbt".index(match[2]) + 1))
    return parse_count(text)


def parse_bytes(text: str) -> int:
    """Read `1000000`, `1_000_000`, `1e9`, `500MB` or `1 GiB`."""
    match = re.fullmatch(rf"({_NUMBER})\s*([a-z]*)", text.strip().lower())
    if match and match[2] in _BYTE_UNITS:
        size = Decimal(match[1]) * _BYTE_UNITS[match[2]]
        if size == int(size) or _BYTE_UNITS[match[2]] > 1:
            return int(size)
    raise ValueError(f"{text!r} is not a size. Write it like 1000000, 1e9, 500MB or 1 GiB.")


def show_bytes(size: float) -> str:
    """Three significant digits in decimal units: `63.8 MB`."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} PB"


def show_number(value: float | None) -> str:
    """A metric for people: `14,408`, `1.357`, or `n/a` for one that is undefined."""
    if value is None:
        return "n/a"
    if value == int(value) or abs(value) >= 1000:
        return f"{round(value):,}"
    return f"{value:.4g}"


def counted(count: float, noun: str) -> str:
    """`1 stage` or `1,200 stages`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def abridged(items: Iterable[str], limit: int, total: int | None = None) -> list[str]:
    """The first `limit` items and then `4 more`. `total` counts items that are not passed, too."""
    shown = list(items)
    total = len(shown) if total is None else total
    if total == len(shown) <= limit + 1:
        return shown
    return [*shown[:limit], f"{total - len(shown[:limit]):,} more"]


def listed(names: Iterable[str], limit: int = 3) -> str:
    """The distinct names as `a`, `a and b`, or `a, b, c and 4 more`."""
    *first, last = abridged(dict.fromkeys(names), limit) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last
