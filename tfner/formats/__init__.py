"""Reads files into records, and writes records to files.

`registry.FORMATS` is the table of all formats. To read a file, `detection` picks its row, and `reading` calls that
row's reader. A reader in `tokens/` parses words with tags, and one in `offsets/` parses texts with spans. Each folder's
`to_records` then checks those and builds the records. `unlabelled/` reads texts to tag, and `writing` writes records.
`conversion` also reads what an input holds beside its records, and counts what an output cannot keep of that.
`rewriting/` writes a file again with its texts redacted.
"""
