"""Measures how memory grows with the input."""
