"""Which rows each window of a rolling fit holds, and how their weights decay."""

from bisect import bisect_left
from datetime import UTC, date, timedelta
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._kernels.many.rolling import window_starts
from fastreg._parameters import ParameterError, check_integer, check_number
from fastreg._types import Floats, Indices
from fastreg.solvers._conversion import as_numbers
from fastreg.solvers._input import as_row_values, check_length

HORIZON = 1000  # half-lives; the weights of older rows are about to underflow
_LONGEST_SPAN = np.iinfo(np.int64).max


class Windows(NamedTuple):
    """Window i holds rows starts[i] … i, or without `starts` the last `length` rows.

    None is longer than `length`, and those before `first_full` reach back past the first row.
    At row i the weights of the earlier rows are multiplied by decays[i].
    """

    starts: Indices | None
    length: int
    first_full: int
    decays: Floats | None


def windows_by_count(n: int, window: Any, halflife: Any) -> Windows:
    if isinstance(window, timedelta | np.timedelta64 | str):
        raise ParameterError(
            f"window is {window!r}. Give a number of rows, or pass times= with a duration."
        )
    length = n if window is None else check_integer("window", window)
    first_full = 0 if window is None else min(length - 1, n)
    if halflife is None:
        return Windows(None, min(length, n), first_full, None)
    halflife = check_number("halflife", halflife, exclude_low=True)
    length = ceil(min(length, n, HORIZON * halflife))
    return Windows(None, length, first_full, np.full(n, 0.5 ** (1 / halflife)))


def windows_by_time(n: int, times: Any, window: Any, halflife: Any) -> Windows:
    ticks, tick = _as_ticks(times, n)
    span, first_full, decays = np.inf, 0, None
    if window is not None:
        span = _in_ticks("window", window, tick)
    if halflife is not None:
        halflife = _in_ticks("halflife", halflife, tick)
        decays = np.exp2(np.diff(ticks, prepend=ticks[0]) / -halflife)
    elif window is None:
        return Windows(None, n, 0, None)

    def rounded(span: float) -> float:
        return span if ticks.dtype.kind == "f" else ceil(min(span, _LONGEST_SPAN))

    if window is not None:
        first_full = bisect_left(ticks, rounded(span), key=lambda time: time - ticks[0])
    reach = span if halflife is None else min(span, HORIZON * halflife)
    return Windows(*window_starts(ticks, rounded(reach)), first_full, decays)


def _as_ticks(times: Any, n: int) -> tuple[NDArray[Any], np.timedelta64 | None]:
    """Ascending int64 or float64 times, and their unit if they are dates or durations."""
    if getattr(getattr(times, "dtype", None), "tz", None):  # pandas would give objects
        times = times.to_numpy(times.dtype.base)
    values, tick = np.asarray(times), None
    check_length(values, n, "times")
    if values.dtype.kind == "O" and isinstance(values[0], date | timedelta):
        instants = [t.astimezone(UTC) if getattr(t, "tzinfo", None) else t for t in values]
        values = np.array([None if t is None else t - instants[0] for t in instants], "m8[us]")
    if values.dtype.kind in "mM":
        if np.isnat(values).any():
            raise ValueError(
                f"times is missing at row {np.isnat(values).argmax()}. Drop that row or date it."
            )
        unit, multiple = np.datetime_data(values.dtype)
        tick = np.timedelta64(multiple, unit)  # type: ignore[call-overload]
    ticks: NDArray[Any]
    if values.dtype.kind in "mMiu" and values.ndim == 1:
        ticks = np.require(values.astype(np.int64, copy=False), requirements=["C", "A"])
    else:
        ticks = as_row_values(as_numbers(times, "times"), n, "times")
    falls = ticks[1:] < ticks[:-1]
    if falls.any():
        raise ValueError(
            f"times goes backwards at row {falls.argmax() + 1}. Sort the rows by time."
        )
    return ticks, tick


def _in_ticks(name: str, duration: Any, tick: np.timedelta64 | None) -> float:
    is_duration = isinstance(duration, timedelta | np.timedelta64)
    if tick is None and not is_duration:
        return check_number(name, duration, exclude_low=True)
    if tick is not None and is_duration:
        length = np.timedelta64(getattr(duration, "asm8", duration))  # pandas has nanoseconds
        if np.can_cast(length.dtype, tick.dtype, "same_kind") and length / tick > 0:
            whole, rest = divmod(length, tick)
            return float(length / tick) if rest else int(whole)
    wanted = "a number" if tick is None else "a positive duration, such as np.timedelta64(30, 'D')"
    raise ParameterError(f"For these times, {name} must be {wanted}, but it is {duration!r}.")
