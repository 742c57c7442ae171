"""Compiled regression: scikit-learn's interface, R's statistics, a specialist's speed."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(__name__, __file__)
