"""Raw text to passages of words with their offsets, and spans of those, in graph ops."""
