"""Byte-pair training as the textbook has it: count everything again after each merge."""

from collections import Counter
from itertools import pairwise

from corpus_pipeline.bpe.train.token_traits import MergeRules


def merged(word, pair, new):
    result = []
    for token in word:
        if result and (result[-1], token) == pair:
            result[-1] = new
        else:
            result.append(token)
    return result


def learn_naively(words, tokens, vocab_size, rules=None):
    """`words` are (ids, count). Return the tokens, the merges, and the text's length after each."""
    rules, tokens, merges = rules or MergeRules(), list(tokens), []
    lengths = [sum(len(word) * count for word, count in words)]

    def allowed(pair, count):
        token = tokens[pair[0]] + tokens[pair[1]]
        return (
            count >= rules.min_pair_count
            and len(token) <= (rules.max_token_bytes or len(token))
            and len(token.split()) <= (rules.max_token_words or len(token))
            and token not in rules.taken
            and (not rules.allows or rules.allows(tokens[pair[0]], tokens[pair[1]]))
        )

    while len(tokens) < vocab_size:
        counts = Counter()
        for word, count in words:
            for pair in pairwise(word):
                counts[pair] += count + (rules.spread_bonus if pair in counts else 0)
        pairs = [pair for pair, count in counts.items() if allowed(pair, count)]
        if not pairs:
            break
        best = max(pairs if rules.first_seen else sorted(pairs), key=counts.get)
        words = [(merged(word, best, len(tokens)), count) for word, count in words]
        tokens.append(tokens[best[0]] + tokens[best[1]])
        merges.append(best)
        lengths.append(sum(len(word) * count for word, count in words))
    return tokens, merges, lengths
