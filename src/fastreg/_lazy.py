"""Packages import each public name on first use, so a program pays only for what it calls."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def export(
    package: str, file: str
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__all__`, `__getattr__` and `__dir__`, from the imports in its stub."""
    with open(f"{file}i", encoding="utf-8") as stub:
        imports = re.findall(r"^from (\S+) import (\w+)", stub.read(), re.MULTILINE)
    home = {name: module for module, name in imports}

    def load(name: str) -> Any:
        if name not in home:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if home[name] == ".":
            return import_module(f".{name}", package)
        value = getattr(import_module(home[name], package), name)
        setattr(sys.modules[package], name, value)
        return value

    return sorted(home), load, lambda: sorted(home)
