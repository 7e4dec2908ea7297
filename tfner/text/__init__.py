"""Words to padded ids, in graph ops that training and tagging share."""
