"""The functions that a formula may call, under R's names and with R's arguments.

A function whose first parameter is `memory` depends on the data that it was fitted to: the dict
is empty at the fit and keeps what prediction must reuse. `_` in a parameter's name is R's `.`.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.models.formula import bases, factors, operators
from fastreg.models.formula.bases import Memory, count, flag, observed
from fastreg.models.formula.operators import elementwise
from fastreg.models.formula.values import (
    DAYS,
    Categorical,
    Matrix,
    Value,
    is_missing,
    logical,
    numbers,
)


def _log(x: Value, base: Value | None = None) -> Value:
    if base is None:
        return elementwise(np.log, x)
    return elementwise(lambda x, base: np.log(x) / np.log(base), x, base)


def _round(x: Value, digits: Value | None = None) -> Value:
    """The nearer of the two rounded neighbours of the float x; on a tie, the even one."""
    scale = 1.0 if digits is None else 10 ** np.round(observed(digits)[0])

    def nearest(x: Floats) -> Floats:
        steps = np.floor(x * scale)
        down, up = steps / scale, np.ceil(x * scale) / scale
        return np.where((x - down < up - x) | ((x - down == up - x) & (steps % 2 == 0)), down, up)

    return elementwise(nearest, x)


def _scale(
    memory: Memory, x: Value, center: Value | bool = True, scale: Value | bool = True
) -> Floats:
    if not memory:
        known = observed(x)
        shift, spread = 0.0, 1.0
        if not isinstance(center, bool | Categorical):
            shift = numbers(center).item()
        elif flag(center):
            shift = known.mean()
        if not isinstance(scale, bool | Categorical):
            spread = numbers(scale).item()
        elif flag(scale):
            spread = np.sqrt(np.square(known - shift).sum() / max(len(known) - 1, 1))
            spread *= known.min() < known.max() or not np.isclose(shift, known[0], 1e-12, 0)
        if spread == 0:
            raise ValueError("its variable does not vary")
        memory.update(shift=float(shift), spread=float(spread))
    return (numbers(x) - memory["shift"]) / memory["spread"]


def _statistic(summarize: Callable[[Floats], Any]) -> Callable[..., Floats]:
    def statistic(memory: Memory, x: Value, *, na_rm: Value | bool = True) -> Floats:
        if not memory:
            memory["value"] = np.atleast_1d(summarize(observed(x)))
        return memory["value"]

    return statistic


def _variance(x: Floats) -> float:
    return np.square(x - x.mean()).sum() / (len(x) - 1)


def _quantile(
    memory: Memory, x: Value, probs: Value | None = None, na_rm: Value | bool = True
) -> Floats:
    levels = np.linspace(0, 1, 5) if probs is None else numbers(probs)
    return _statistic(partial(np.quantile, q=levels))(memory, x)


def _seq(
    from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None
) -> Floats:
    start, stop = numbers(from_).item(), numbers(to).item()
    if length_out is not None:
        return np.linspace(start, stop, count(length_out, "length.out"))
    step = (1 if stop >= start else -1) if by is None else numbers(by).item()
    return operators.sequence(start, stop, step)


def cbind(columns: list[Value], names: list[str]) -> Matrix:
    """Join columns. `names` has the name of each, or "" for an expression."""
    parts: list[Floats] = []
    suffixes: list[str] = []
    for column, name in zip(columns, names, strict=True):
        parts += list(column.values.T) if isinstance(column, Matrix) else [numbers(column)]
        suffixes += column.suffixes if isinstance(column, Matrix) else [name]
    if not any(suffixes):
        suffixes = [str(j + 1) for j in range(len(parts))]
    return Matrix(np.array(np.broadcast_arrays(*parts)).T, tuple(suffixes))


def _as_date(x: Value) -> Value:
    time = operators.as_time(x)
    if not isinstance(time, np.ndarray) or time.dtype.kind != "M":
        raise ValueError('it needs times, or text such as "2024-01-31"')
    return time.astype(DAYS)


def _vectorized(function: Callable[[Floats], Floats]) -> Callable[[Value], Value]:
    return lambda x: elementwise(function, x)


_SAME_IN_NUMPY = "abs cos cosh exp expm1 floor log10 log1p log2 sign sin sinh sqrt tan tanh trunc"
_MATHEMATICS: dict[str, Any] = {name: getattr(np, name) for name in _SAME_IN_NUMPY.split()} | {
    "acos": np.arccos,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "ceiling": np.ceil,
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "qlogis": lambda p: np.log(p / (1 - p)),
}
_STATISTICS: dict[str, Any] = {
    "max": np.max,
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "range": lambda x: [x.min(), x.max()],
    "sd": lambda x: np.sqrt(_variance(x)),
    "sum": np.sum,
    "var": _variance,
}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{name: _vectorized(function) for name, function in _MATHEMATICS.items()},
    **{name: _statistic(function) for name, function in _STATISTICS.items()},
    "C": lambda memory, x: factors.frozen(memory, x),
    "I": lambda x: x,
    "as.Date": _as_date,
    "as.character": factors.as_character,
    "as.double": factors.as_numeric,
    "as.factor": factors.frozen,
    "as.integer": lambda memory, x: np.trunc(factors.as_numeric(memory, x)),
    "as.logical": factors.as_logical,
    "as.numeric": factors.as_numeric,
    "as.ordered": lambda memory, x: factors.frozen(memory, x)._replace(kind="ordered"),
    "bs": bases.bs,
    "c": operators.concatenate,
    "cut": factors.cut,
    "droplevels": lambda memory, x: factors.factor(memory, x),
    "factor": factors.factor,
    "ifelse": operators.ifelse,
    "interaction": factors.interaction,
    "is.na": lambda x: logical(is_missing(x)),
    "log": _log,
    "ns": bases.ns,
    "offset": lambda x: numbers(x),
    "ordered": factors.ordered,
    "pmax": lambda x, *others: reduce(np.maximum, map(numbers, (x, *others))),
    "pmin": lambda x, *others: reduce(np.minimum, map(numbers, (x, *others))),
    "poly": bases.poly,
    "quantile": _quantile,
    "relevel": factors.relevel,
    "round": _round,
    "scale": _scale,
    "seq": _seq,
    "unclass": factors.as_numeric,
}
