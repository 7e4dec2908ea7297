"""Reads labelled data into records, and writes records to files.

To read a file, `detection` chooses one of the formats in `registry`, and `reading` calls its reader. A reader in
`tokens/` parses words with tags, and one in `offsets/` or `markup/` parses texts with spans. The `to_records` of
`tokens/` or `offsets/` then checks those and builds the records. `containers/` parses what formats are stored in.
`writing` writes records. `conversion` also reads what an input holds beside them, and counts what an output loses.
"""
