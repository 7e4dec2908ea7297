"""Writes records as tables with typed columns, and finds the columns that a conversion keeps beside them."""
