"""Writes a file or a folder again with its texts redacted, and all else as it was.

`plain`, `tables` and `objects` each cut one kind of file into `pieces`, and `files` redacts and writes those. All of it
fails closed: what is refused or not understood is never written, and no message quotes it.
"""
