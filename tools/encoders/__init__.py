"""Builds the packaged encoders: their data, and their pre-training on an accelerator."""
