"""Fetches inputs: the corpora and the word vectors."""
