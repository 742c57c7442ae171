"""What a column or an expression can be, and conversions between those kinds.

Numbers and times are 1-D arrays, in which NaN and NaT mark missing values. A constant is an
array of length one.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.models.formula.spelling import collation_key, listing, number_text

Codes = NDArray[np.int32]


class Categorical(NamedTuple):
    """Row i is `levels[codes[i]]`, or missing where the code is -1."""

    codes: Codes
    levels: tuple[str, ...]
    kind: str
    """One of "factor", "ordered", "logical" and "text", whose levels are in no particular order."""


class Matrix(NamedTuple):
    """Several numeric columns, with what each adds to the variable's name."""

    values: Floats
    suffixes: tuple[str, ...]


Value = NDArray[Any] | Categorical | Matrix

LOGICAL_LEVELS = ("FALSE", "TRUE")
DAYS = np.dtype("datetime64[D]")
_NUMBER = re.compile(r"[-+−(]?[$€£]? ?-?(?!0\d)[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)? ?[%$€£)]?")
_MISSING_MARKS = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "missing"}
_WITH_UNIT = re.compile(r"-?[\d.,]+ ?([^\d\s.,][^\d]*)")
_MOST_CATEGORIES = 12  # that may be named by numbers
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?e\+\d\d")


def logical(truth: NDArray[np.bool_], missing: NDArray[np.bool_] | None = None) -> Categorical:
    codes = truth.astype(np.int32)
    if missing is not None:
        codes[missing] = -1
    return Categorical(codes, LOGICAL_LEVELS, "logical")


def rows_of(value: Value) -> NDArray[Any]:
    """The array that has one entry, or one row, for each row of the data."""
    return value if isinstance(value, np.ndarray) else value[0]


def take(value: Value, rows: NDArray[np.intp]) -> Value:
    if isinstance(value, Categorical):
        return value._replace(codes=value.codes.take(rows))
    if isinstance(value, Matrix):
        return value._replace(values=value.values[rows])
    return value.take(rows)


def is_missing(value: Value) -> NDArray[np.bool_]:
    if isinstance(value, Categorical):
        return value.codes < 0
    return np.isnan(value.values).sum(axis=1) > 0 if isinstance(value, Matrix) else np.isnan(value)


def per_level(codes: Codes, table: Any, missing: Any, dtype: Any) -> NDArray[Any]:
    """Look up each row's level in `table`."""
    return np.array([*table, missing], dtype).take(codes)


def relabel(codes: Codes, labels: Sequence[str | None], kind: str) -> Categorical:
    """Give code i the level `labels[i]`. Equal labels merge, and None is missing."""
    levels = tuple(label for label in dict.fromkeys(labels) if label is not None)
    if len(levels) < len(labels):
        index: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
        codes = per_level(codes, [index.get(label, -1) for label in labels], -1, np.int32)
    return Categorical(codes.astype(np.int32, copy=False), levels, kind)


def used_levels(value: Categorical) -> list[str]:
    seen = np.zeros(len(value.levels) + 1, bool)
    seen[value.codes[::61]] = True  # a sample usually finds them all
    if not seen[:-1].all():
        seen[value.codes] = True
    return [level for level, used in zip(value.levels, seen.tolist(), strict=False) if used]


def labels_of(value: Value) -> list[str | None]:
    """Each entry as R's `as.character` writes it."""
    if isinstance(value, Matrix):
        raise ValueError("several columns cannot make one factor")
    if isinstance(value, Categorical):
        return [value.levels[code] if code >= 0 else None for code in value.codes.tolist()]
    if value.dtype.kind in "iu":
        return list(map(str, value.tolist()))
    if value.dtype.kind == "M":
        texts = np.datetime_as_string(value, unit="auto").tolist()
        return [None if text == "NaT" else text.replace("T", " ") for text in texts]
    if value.dtype == np.float32:
        value = value.astype(str).astype(np.float64)  # 0.1, not 0.100000001490116
    return [number_text(x) if x == x else None for x in value.tolist()]


def as_factor(value: Value) -> Categorical:
    """A factor, with the levels of text or numbers in R's order."""
    if isinstance(value, Matrix):
        raise ValueError("several columns cannot make one factor")
    if isinstance(value, Categorical):
        if value.kind != "text":
            return value
        return recode(value, sorted(value.levels, key=collation_key), "factor")
    if len(value) > 1000 and value.dtype.kind != "M":
        low, high = value.min().item(), value.max().item()
        if max(-low, high) < 2**31 and high - low < len(value):
            whole = value.astype(np.intp, copy=False)
            if value.dtype.kind != "f" or (whole == value).all():  # counting beats sorting
                shifted = whole - int(low)
                seen = np.bincount(shifted) > 0
                distinct = (np.flatnonzero(seen) + int(low)).astype(value.dtype)
                codes = (seen.cumsum(dtype=np.int32) - 1).take(shifted)
                return relabel(codes, labels_of(distinct), "factor")
    distinct = np.unique(value)
    return relabel(distinct.searchsorted(value).astype(np.int32), labels_of(distinct), "factor")


def _whole(label: str) -> str:
    """One spelling for a level that is 100000 as an integer and 1e+05 as a float."""
    return f"{float(label):.0f}" if _SCIENTIFIC.fullmatch(label) else label


def recode(value: Categorical, levels: Sequence[str], kind: str) -> Categorical:
    """Code the same labels by other levels. Labels that are not among them become missing."""
    levels = tuple(levels)
    if levels == value.levels:
        return Categorical(value.codes, levels, kind)
    index = {level: code for code, level in enumerate(levels)}
    if not index.keys() >= set(value.levels):
        index = {_whole(level): code for level, code in index.items()} | index
    table = [index[old] if old in index else index.get(_whole(old), -1) for old in value.levels]
    return Categorical(per_level(value.codes, table, -1, np.int32), levels, kind)


def conform(value: Value, levels: Sequence[str], kind: str) -> Categorical:
    """Code new data by the levels of the fit, which must include every label."""
    value = value if isinstance(value, Categorical) else as_factor(value)
    coded = recode(value, levels, kind)
    lost = value.codes[coded.codes < 0]
    if unseen := used_levels(value._replace(codes=lost)):
        raise ValueError(
            f"it has levels that the fit never saw: {listing(unseen)}. The fitted levels are "
            f"{listing(levels)}. Drop or recode those rows"
        )
    return coded


def numbers(value: Value) -> Floats:
    """Float64 values. As in R, dates count days since 1970 and times count seconds."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "M":
            unit = np.timedelta64(1, "D" if value.dtype == DAYS else "s")
            return (value - np.datetime64(0, "D")) / unit
        return value.astype(np.float64, copy=False)
    if isinstance(value, Matrix):
        raise ValueError(f"it needs one column, not {len(value.suffixes)}")
    if value.kind == "logical":
        return per_level(value.codes, [0, 1], np.nan, np.float64)
    if not (used := used_levels(value)):
        return np.full(len(value.codes), np.nan)
    if value.kind == "text":
        reject_numbers_as_text(value)
    found = "text" if value.kind == "text" else "a factor"
    raise ValueError(f"it needs numbers but got {found}: {listing(used, 4)}")


def reject_numbers_as_text(text: Categorical) -> None:
    """Refuse text that is most likely a numeric column which was not read as one.

    A few repeated whole numbers ("4", "6", "8") and codes with leading zeros pass as categories.
    """
    sample = text.levels[:: len(text.levels) // 1000 + 1]
    units = Counter(match[1] for level in sample if (match := _WITH_UNIT.fullmatch(level.strip())))
    unit = next((unit for unit, count in units.most_common(1) if count > _MOST_CATEGORIES), "")

    def is_number(level: str) -> Any:
        return _NUMBER.fullmatch(level.strip().removesuffix(unit))

    if not (numeric := list(filter(is_number, sample))):
        return
    others = list(filterfalse(is_number, text.levels))
    marks = [level for level in others if level.strip().casefold() in _MISSING_MARKS]
    if 2 * len(numeric) <= len(sample) and len(marks) < len(others):
        return
    formatted = [level for level in numeric if not level.isdigit()]
    many = len(numeric) > min(_MOST_CATEGORIES, max(2, len(text.codes) / 2))
    if many or (marks and len(marks) == len(others)) or any(map(_is_measurement, formatted)):
        strays = f", beside {listing(others, 3)}" if others else ""
        raise ValueError(
            f"it holds numbers stored as text ({listing((formatted or numeric)[:3])}{strays}). "
            "Convert the column to numbers, minding decimal commas, thousands separators, units "
            "and marks for missing values; or, if these are categories, wrap it in factor()"
        )


def warn_of_lookalikes(text: Categorical) -> None:
    """Levels that print alike stay apart, as in R, but a summary would not show why."""
    seen: dict[str, str] = {}
    for level in text.levels:
        if (twin := seen.setdefault(unicodedata.normalize("NFC", level).strip(), level)) != level:
            return warn(
                f"The texts {twin!a} and {level!a} look alike but are different levels. "
                "Clean the column if they are one, or wrap it in factor() if they are two."
            )


def _is_measurement(number: str) -> bool:
    return "." in number or "," in number
