"""Generalised linear models, on the Newton loop."""
