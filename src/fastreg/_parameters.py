"""Checks of scalar and per-column parameters. Each returns the value in its working form."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from fastreg._types import Floats

_Choice = TypeVar("_Choice")


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


def _refuse(name: str, wanted: str, value: Any) -> ParameterError:
    return ParameterError(f"{name} must be {wanted}, but it is {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise _refuse(name, "True or False", value)


def check_choice(name: str, value: _Choice, choices: Collection[Any]) -> _Choice:
    if (value is None or isinstance(value, str)) and value in choices:
        return value
    raise _refuse(name, f"one of {', '.join(map(repr, choices))}", value)


def check_number(
    name: str,
    value: Any,
    low: float = 0.0,
    high: float = inf,
    *,
    exclude_low: bool = False,
    allow_infinity: bool = False,
) -> float:
    """A number from `low` to `high`: by default, finite and not negative."""
    if type(value) is float or isinstance(value, Real):
        number = float(value)
        above = number > low if exclude_low else number >= low
        if above and number <= high and (allow_infinity or abs(number) != inf):
            return number
    wanted = "a number" if allow_infinity or high < inf else "a finite number"
    if low > -inf:
        wanted += f" above {low:g}" if exclude_low else f" of at least {low:g}"
    raise _refuse(name, wanted + (f" and at most {high:g}" if high < inf else ""), value)


def check_integer(name: str, value: Any, low: int = 1) -> int:
    if (type(value) is int or isinstance(value, Integral)) and int(value) >= low:
        return int(value)
    raise _refuse(name, f"an integer of at least {low}", value)


def check_penalties(
    name: str, values: Any, count: int | None = None, each: str = "column of X"
) -> Floats:
    """A vector of finite numbers, none negative: `count` of them if that is given."""
    vector = np.asarray(values)
    if vector.dtype.kind not in "biuf" or vector.ndim > 1 or vector.size == 0:
        raise _refuse(name, "a number or a non-empty list of numbers", values)
    vector = np.array(vector, np.float64, ndmin=1)
    if count is not None and len(vector) != count:
        raise ParameterError(
            f"{name} has {len(vector)} values. It needs {count}: one for each {each}."
        )
    bad = np.flatnonzero(~((vector >= 0) & (vector < inf)))
    if len(bad):
        raise _refuse(f"{name}[{bad[0]}]", "a finite number of at least 0", float(vector[bad[0]]))
    return vector
