"""Least squares and ridge, and the inference that follows from them."""
