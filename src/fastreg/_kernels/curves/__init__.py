"""Polynomial features, smoothers and kernel matrices."""
