"""Compiled regression: scikit-learn's interface, R's statistics, a specialist's speed."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so a program pays only for what it calls.
_EXPORTS = {
    "models.likelihood": ["mle"],
    "models.optimize": ["optim"],
    "models.likelihood_ratio": ["lrtest"],
    "_splitting": ["train_test_split"],
}
_SUBMODULES = ["datasets", "exceptions", "metrics"]
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted([*_HOME, *_SUBMODULES])


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
