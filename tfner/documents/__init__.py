"""Reads the files that users tag or redact. Each is a `Document`: parts of text, and a way to write them back.

`base` has that interface, `kinds` a module for each kind of file, and `registry` the table that chooses among them.
`texts` turns documents into records to tag, and `rewriting` writes them again with their texts redacted.
"""
