"""The pattern of a tokenizer with superwords, which cuts text into phrases and not into words."""

# A phrase runs on across single spaces, and stops at a number or at any other whitespace. It takes
# its line's end with it, as punctuation does under o200k. Marks and joiners are neither spaces nor
# numbers, so no cut parts a vowel sign from its letter. The rest is o200k's, unchanged.
SUPERWORD_REGEX = r"(?: ?[^\s\p{N}]+)+[\r\n]*|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+"

MAX_SUPERWORD_WORDS = 4
