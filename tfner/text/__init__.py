"""Text to words, and words to padded ids, in graph ops that training and tagging share."""
