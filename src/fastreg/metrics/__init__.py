"""How good predictions are. Each metric takes the truth first."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(__name__, __file__)
