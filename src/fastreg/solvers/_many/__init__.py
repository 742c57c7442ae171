"""Grouped, stacked and rolling least squares."""
