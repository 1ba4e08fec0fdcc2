"""The BPE trainer. Start with `trainer.learn_merges`, which drives the rest.

`symbols` lays the distinct pre-tokens out as one array of ids. `pair_counting` counts the adjacent
pairs in it and lists their positions, `pair_index` stores those, and `pair_queue` ranks them.
`merge_loop` then merges the best pair again and again, skipping any that `token_traits` rules out.
"""
