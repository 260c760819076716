"""Scoring recorded rows from Python. What users import is listed in `jurat`."""
