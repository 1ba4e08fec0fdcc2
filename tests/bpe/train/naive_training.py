"""Byte-pair training as the textbook has it: count everything again after each merge."""

from collections import Counter
from itertools import pairwise

from corpus_pipeline.bpe.train.trainer import MergeRules


def merged(word, pair, new):
    result = []
    for token in word:
        if result and (result[-1], token) == pair:
            result[-1] = new
        else:
            result.append(token)
    return result


def learn_naively(words, tokens, vocab_size, rules=None):
    """`words` are (ids, count). Gives the tokens, the merges, and the text's length after each."""
    rules, tokens, merges = rules or MergeRules(), list(tokens), []
    lengths = [sum(len(word) * count for word, count in words)]

    def allowed(pair, count):
        spelling = tokens[pair[0]] + tokens[pair[1]]
        return (
            count >= rules.min_pair_count
            and len(spelling) <= (rules.max_token_bytes or len(spelling))
            and len(spelling.split()) <= (rules.max_token_words or len(spelling))
            and spelling not in rules.taken
        )

    while len(tokens) < vocab_size:
        counts = Counter()
        for word, count in words:
            for pair in pairwise(word):
                counts[pair] += count
        pairs = [pair for pair, count in counts.items() if allowed(pair, count)]
        if not pairs:
            break
        best = max(pairs if rules.first_seen else sorted(pairs), key=counts.get)
        words = [(merged(word, best, len(tokens)), count) for word, count in words]
        tokens.append(tokens[best[0]] + tokens[best[1]])
        merges.append(best)
        lengths.append(sum(len(word) * count for word, count in words))
    return tokens, merges, lengths
