"""The exports of annotation tools, and corpora that have offsets. Each reader gives drafts, which `drafts` settles."""
