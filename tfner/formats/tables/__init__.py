"""Writes records as tables with typed columns: Parquet, Arrow, a saved dataset or a DataFrame."""
