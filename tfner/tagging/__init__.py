"""Text in, entities out: the `Tagger`, and the one pipeline that it, the export and the server run."""
