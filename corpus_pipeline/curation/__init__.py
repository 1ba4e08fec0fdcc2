"""Comparing documents by their words: duplicates, repeated lines and test leaks.

characters                     what each code point is to a word
words, ngrams                  the hashes of a batch's words, and of their n-grams
"""
