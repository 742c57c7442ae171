"""Fits with the least overhead: arrays in, a small result out."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(__name__, __file__)
