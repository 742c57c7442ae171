"""Polynomial features, kernel regression and kernel ridge."""
