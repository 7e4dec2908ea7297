"""Measures speed, beside other libraries where they do the same job."""
