"""Optional dependencies."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an ImportError that names the extra which provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature needs {module.partition('.')[0]}, which comes with fastreg's "
            f"{extra!r} extra. From a clone of fastreg, run: pip install '.[{extra}]'"
        ) from error
