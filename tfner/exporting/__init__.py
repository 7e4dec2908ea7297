"""`tfner export`: writes a SavedModel for TF Serving, checks it in a fresh process, and configures the server."""
