"""R's operators inside calls. Arithmetic is in floating point, and missing values spread."""

from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.models.formula.bases import Memory
from fastreg.models.formula.factors import frozen
from fastreg.models.formula.values import (
    Categorical,
    Matrix,
    Value,
    as_factor,
    conform,
    is_missing,
    labels_of,
    logical,
    numbers,
    recode,
    relabel,
)

MAX_SEQUENCE = 1_000_000


def _power(x: Floats, y: Floats) -> Floats:
    return x * x if y.size == 1 and y.item() == 2 else x**y


def _quotient(x: Floats, y: Floats) -> Floats:
    return np.where(np.isinf(x), x / y, x // y)  # NumPy's NaN would drop the row


_ARITHMETIC: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide,
    "^": _power, "%%": np.mod, "%/%": _quotient,
}  # fmt: skip
_COMPARISONS = {
    "==": np.equal, "!=": np.not_equal,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip


def is_labelled(x: Value) -> bool:
    """Whether `x` is text or a factor."""
    return isinstance(x, Categorical) and x.kind != "logical"


def elementwise(function: Any, *operands: Value) -> Value:
    """Apply a numeric function. A matrix among the operands gives the result its shape."""
    for shaped in operands:
        if isinstance(shaped, Matrix):
            columns = [x.values if isinstance(x, Matrix) else numbers(x)[:, None] for x in operands]
            return shaped._replace(values=function(*columns))
    return function(*map(numbers, operands))


def sequence(start: float, stop: float, step: float) -> Floats:
    length = np.floor(np.divide(stop - start, step) + 1e-10) + 1
    if not 1 <= length <= MAX_SEQUENCE:
        raise ValueError(f"a sequence must have from 1 to {MAX_SEQUENCE:,} values")
    return start + step * np.arange(length)


def on_shared_levels(*operands: Value) -> list[Categorical]:
    """Code the operands as text with one list of levels."""
    coded = [x if isinstance(x, Categorical) else as_factor(x) for x in operands]
    levels = list(dict.fromkeys(level for x in coded for level in x.levels))
    return [recode(x, levels, "text") for x in coded]


def as_time(x: Value) -> Value:
    """Read text such as "2024-01-31" as a date or time."""
    if isinstance(x, Categorical):
        times = np.array(x.levels, "datetime64")
        return np.append(times, np.datetime64("NaT", "D")).take(x.codes)
    return x


def _is_time(x: Value) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind == "M"


def _compare(memory: Memory, symbol: str, x: Any, y: Any) -> Categorical:
    missing = is_missing(x) | is_missing(y)
    if not memory:
        memory["ordered"] = [getattr(side, "kind", "") == "ordered" for side in (x, y)]
    if (_is_time(x) or _is_time(y)) and all(_is_time(s) or is_labelled(s) for s in (x, y)):
        x, y = as_time(x), as_time(y)
    elif symbol in ("==", "!=") and (is_labelled(x) or is_labelled(y)):
        x, y = (side.codes for side in on_shared_levels(x, y))
    elif symbol not in ("==", "!=") and any(memory["ordered"]):
        scale = frozen(memory.setdefault("scale", {}), x if memory["ordered"][0] else y)
        x, y = (conform(side, scale.levels, "ordered").codes for side in (x, y))
    else:
        x, y = (_single(side) for side in (x, y))
    return logical(_COMPARISONS[symbol](x, y), missing)


def _single(x: Value) -> Floats:
    return x.values[:, 0] if isinstance(x, Matrix) and len(x.suffixes) == 1 else numbers(x)


def binary(memory: Memory, symbol: str, x: Value, y: Value) -> Value:
    if symbol in _ARITHMETIC:
        if _is_time(x) and _is_time(y) and symbol == "-":
            return np.subtract(x, y) / np.timedelta64(1, "D")  # type: ignore[arg-type]
        return elementwise(_ARITHMETIC[symbol], x, y)
    if symbol in _COMPARISONS:
        return _compare(memory, symbol, x, y)
    if symbol == "%in%":
        if is_labelled(x) or is_labelled(y):
            x, y = on_shared_levels(x, y)
            return logical(np.isin(x.codes, y.codes))
        return logical(np.isin(numbers(x), numbers(y)))
    a, b = numbers(x), numbers(y)
    if symbol == ":":
        if len(a) != 1 or len(b) != 1:
            raise ValueError("inside a call ':' makes a sequence. For a product, write '*'")
        return sequence(a[0], b[0], 1.0 if b[0] >= a[0] else -1.0)
    # One FALSE settles &, and one TRUE settles |, even if the other side is missing.
    settled = (a == 0) | (b == 0) if symbol == "&" else (abs(a) > 0) | (abs(b) > 0)
    return logical(settled ^ (symbol == "&"), ~settled & (np.isnan(a) | np.isnan(b)))


def unary(symbol: str, x: Value) -> Value:
    if symbol == "!":
        return logical(numbers(x) == 0, is_missing(x))
    return elementwise(np.negative if symbol == "-" else np.positive, x)


def concatenate(*parts: Value) -> Value:
    if not any(map(is_labelled, parts)):
        return np.concatenate([numbers(part) for part in parts])
    labels = [label for part in parts for label in labels_of(part)]
    return relabel(np.arange(len(labels), dtype=np.int32), labels, "text")


def ifelse(test: Value, yes: Value, no: Value) -> Value:
    condition = numbers(test)
    if not any(map(is_labelled, (yes, no))):
        chosen = np.where(condition != 0, numbers(yes), numbers(no))
        chosen = np.where(np.isnan(condition), np.nan, chosen)
        if isinstance(yes, Categorical) and isinstance(no, Categorical):
            return logical(chosen == 1, np.isnan(chosen))
        return chosen
    first, second = on_shared_levels(yes, no)
    codes = np.where(np.isnan(condition), -1, np.where(condition != 0, first.codes, second.codes))
    return first._replace(codes=codes)
