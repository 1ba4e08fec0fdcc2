"""Comparing and measuring documents: duplicates, repeated lines, test leaks and quality.

characters                     what each code point is to a word
words, ngrams                  the hashes of a batch's words, and of their n-grams
lines, distinct_lines          finding, removing and counting lines
minhash                        signatures and their bands
join                           bringing equal keys together across shards, in bounded memory
exact_duplicates, near_duplicates, repeated_lines
                               the three searches that use the join
leaks                          streaming documents past a table of test items
duplicate_groups, leaked_items what was found, for people
catalog                        from a document's position to its corpus, file, line and text
statistics                     what `annotate` adds, from repetition, stop_words and scripts
fasttext_file, classifying     checking a fastText model, and running it
"""
