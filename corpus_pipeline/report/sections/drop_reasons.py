"""What each reason for leaving a document out means."""

from corpus_pipeline.report.formats import Column

_MEANINGS = {
    "broken_json": "The line is not valid JSON.",
    "not_an_object": "The record is valid JSON, but not an object.",
    "too_deep": "The record is nested too deeply to read.",
    "broken_row": "The table's row could not be divided into its columns.",
    "missing_text": "The record lacks the text's field.",
    "null_text": "The text's field is null.",
    "not_a_string": "The text's field holds something other than text.",
    "invalid_encoding": "The bytes are not valid in the file's encoding.",
    "lone_surrogate": "The text has half of a surrogate pair, which UTF-8 cannot hold.",
    "too_short": "Smaller than `min_document_bytes`, after cleaning.",
    "duplicate": "Equal to an earlier document.",
    "near_duplicate": "Similar to an earlier document, or to one in `against`.",
    "only_repeated_lines": "No letter was left once the repeated lines were removed.",
    "leak": "Shares a passage with a test item in `against`.",
    "drop_regex": "Matches the regex of `drop_regex`.",
    "not_drawn": "Nothing is wrong with it: the budget or the share was filled by other documents.",
    "past_limit": "Nothing is wrong with it: it comes after the limit on documents or bytes.",
}


def term(reason: str) -> Column:
    """A reason that is none of ours is the kind of a plug-in."""
    if reason.startswith("where."):
        meaning = f"Fails the test of `where` on the field `{reason.removeprefix('where.')}`."
    else:
        meaning = _MEANINGS.get(reason, "Rejected by the plug-in of this kind.")
    return Column(reason, f"`{reason}`", meaning)
