"""Least squares and ridge."""
