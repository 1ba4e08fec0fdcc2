"""Readers, and the stored form of a corpus."""
