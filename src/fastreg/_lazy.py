"""Packages import each public name on first use, so a program pays only for what it calls."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def export(
    package: str, names_by_module: dict[str, list[str]], submodules: tuple[str, ...] = ()
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__all__`, `__getattr__` and `__dir__`."""
    home = {name: module for module, names in names_by_module.items() for name in names}
    public = sorted([*home, *submodules])

    def load(name: str) -> Any:
        if name not in public:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{home.get(name, name)}")
        value = getattr(module, name) if name in home else module
        setattr(sys.modules[package], name, value)
        return value

    return public, load, public.copy
