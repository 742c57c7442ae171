"""R-style models: formulas, inference and model selection, and the classes of their results."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(__name__, __file__)
