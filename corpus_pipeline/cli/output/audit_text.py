"""What `inspect` prints of a tokenizer's audit."""

from typing import Any

from corpus_pipeline.cli.output.printing import table
from corpus_pipeline.units import abridged, counted, listed

_EXAMPLES = 5
_SCRIPTS = 20
_GLOSSES = {
    "Common": "digits, signs and spaces",
    "Bytes": "bytes of no whole letter",
    "Mixed": "several scripts",
}


def audit_text(found: dict[str, Any]) -> str:
    digits, missing = found["digits"], found["missing_bytes"]
    roles = [f"{role} {own['token']} = {own['id']}" for role, own in found["roles"].items()]
    unreachable = [f"'{own['token']}' = {own['id']}" for own in found["unreachable_tokens"]]
    longest = f"the longest token has {counted(digits['longest_token'], 'digit')}"
    rows = {
        "roles": ", ".join(roles) or "none",
        "digits": f"{digits['rule']}; {longest}: {'|'.join(digits['example'])}",
        "bytes with no token": "not byte-based"
        if missing is None
        else _counted([f"0x{byte:02X}" for byte in missing]),
        "unreachable tokens": _counted(unreachable),
        "partial characters": counted(found["partial_character_tokens"], "token"),
    }
    return f"{table(rows.items())}\n\n{_scripts_text(found['tokens_by_script'])}"


def _counted(items: list[str]) -> str:
    return f"{len(items):,}: {listed(items, _EXAMPLES)}" if items else "none"


def _scripts_text(scripts: dict[str, int]) -> str:
    total, counts = sum(scripts.values()), list(scripts.values())
    names = abridged((_GLOSSES.get(name, name) for name in scripts), _SCRIPTS)
    counts[len(names) - 1 :] = [sum(counts[len(names) - 1 :])]
    rows = [(name, f"{n:,}", f"{n / total:.1%}") for name, n in zip(names, counts, strict=False)]
    return table([("script", "tokens", "share"), *rows], right=(1, 2))
