"""Redaction, in graph ops: what to hide besides the entities, and what to write in its place."""
