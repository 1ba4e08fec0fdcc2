"""The names, limits and id types of the token formats.

Config validation imports this module, so it must not import numpy.
"""

from typing import Literal

TokenFormat = Literal["megatron", "nanogpt", "llmc", "parquet"]
IdType = Literal["uint16", "int32"]
BareType = Literal["uint16", "uint32", "int32"]  # of the ids in a file with no header

UINT16_IDS = 2**16
MAX_INT32 = 2**31 - 1  # bounds a Megatron sequence and an llm.c file, in tokens
MAX_FILES = 100_000  # their numbers have five digits
_MEGATRON_UINT16_IDS = 65_499  # its own rule


def id_type(format: TokenFormat, asked: IdType | Literal["auto"], vocab_size: int) -> IdType:
    """Return the type in which ids are stored. Raises ValueError rather than let an id wrap."""
    if asked == "auto" and format != "nanogpt":
        limit = _MEGATRON_UINT16_IDS if format == "megatron" else UINT16_IDS
        return "uint16" if vocab_size <= limit else "int32"
    if asked == "int32":
        return asked
    if vocab_size > UINT16_IDS:
        remedy = "format: megatron or llmc" if format == "nanogpt" else "dtype: auto or int32"
        holder = "nanoGPT's uint16" if format == "nanogpt" else "uint16"
        raise ValueError(
            f"{holder} holds {UINT16_IDS:,} ids and the vocabulary has {vocab_size:,}. "
            f"Set {remedy}."
        )
    return "uint16"
