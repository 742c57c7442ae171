"""The saved form of every fit: its public class, its attributes as plain data, and a format."""

import sys
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

FORMAT = 1


class Saved:
    """Pickles by attribute name, in a form that any supported NumPy and SciPy can open.

    The attributes of a subclass are plain data, sparse arrays, or other Saved objects. If its
    package exports it, it takes that package as its `__module__`, so that its file may move.
    """

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        path = cls.__module__.split(".")
        for package in ("fastreg", ".".join(path[:2])) if path[0] == "fastreg" else ():
            if cls.__name__ in getattr(sys.modules[package], "__all__", ()):
                cls.__module__ = package

    def __getstate__(self) -> dict[str, Any]:
        owner: Any = self
        names = [field.name for field in fields(owner)] if is_dataclass(owner) else vars(self)
        state: dict[str, Any] = {"format": FORMAT}
        for name in names:
            value = getattr(self, name)
            if type(value).__module__.startswith("scipy.sparse"):
                rows = value.tocsr()
                parts = rows.data, rows.indices, rows.indptr
                state.setdefault("sparse", {})[name] = parts, rows.shape
            else:
                state[name] = _portable(value)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (saved_in := state.pop("format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {saved_in} by a newer fastreg, "
                f"and this one reads up to format {FORMAT}. Upgrade to open it."
            )
        for name, (parts, shape) in state.pop("sparse", {}).items():
            from scipy.sparse import csr_array

            state[name] = csr_array(parts, shape=shape)
        for name, value in state.items():
            object.__setattr__(self, name, value)  # also of a frozen dataclass


def _portable(value: Any) -> Any:
    """NumPy 2.0 cannot open later versions' pickles of arrays with permuted axes."""
    if type(value) is dict:
        return {key: _portable(item) for key, item in value.items()}
    return value.copy() if type(value) is np.ndarray and not value.flags.forc else value
