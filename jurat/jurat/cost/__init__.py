"""Prices, what a run spends, and estimates of it."""
