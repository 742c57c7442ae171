"""What the elastic-net penalty does to each column: factors, standardising and bounds."""

from typing import Any

import numpy as np

from fastreg._parameters import ParameterError, check_flag, check_penalties
from fastreg._types import Floats
from fastreg.solvers._standardizing import standardized_factors


def _as_bound(side: Any, missing: float, p: int) -> Floats:
    values = np.array(side, dtype=object)
    values[np.equal(values, None)] = missing  # type: ignore[call-overload]
    return np.array(np.broadcast_to(values.astype(np.float64), p))


def as_bounds(bounds: Any, positive: Any, p: int) -> tuple[Floats | None, Floats | None]:
    """The lowest and the highest value of each coefficient, or None twice if there are none.

    `bounds` is None or (lower, upper). Each is a number or one per column, with None for no bound.
    """
    positive = check_flag("positive", positive)
    if bounds is None:
        return (np.zeros(p), np.full(p, np.inf)) if positive else (None, None)
    try:
        lower, upper = bounds
        lower, upper = _as_bound(lower, -np.inf, p), _as_bound(upper, np.inf, p)
    except (TypeError, ValueError):
        raise ParameterError(
            f"bounds must be (lower, upper), each None, a number or {p} numbers (one for each "
            f"column of X), but it is {bounds!r}."
        ) from None
    if positive:
        lower = np.maximum(lower, 0)
    empty = np.flatnonzero(~((lower <= upper) & (lower < np.inf) & (upper > -np.inf)))
    if len(empty):
        j = empty[0]
        raise ParameterError(
            f"bounds{' with positive=True' * positive} leave no value for column {j}: from "
            f"{lower[j]:g} to {upper[j]:g}. The lower bound must not exceed the upper."
        )
    return lower, upper


class ColumnPenalties:
    """The checked `penalty_factor`, `standardize`, `positive` and `bounds` for p columns."""

    __slots__ = ("factor", "lower", "standardize", "upper")

    def __init__(
        self,
        p: int,
        penalty_factor: Any = None,
        standardize: Any = False,
        positive: Any = False,
        bounds: Any = None,
    ) -> None:
        self.factor = (
            None if penalty_factor is None else check_penalties("penalty_factor", penalty_factor, p)
        )
        self.standardize = check_flag("standardize", standardize)
        self.lower, self.upper = as_bounds(bounds, positive, p)

    def terms(self, variance: Floats | None) -> tuple[Floats | None, ...]:
        """The L1 factors, L2 factors, lower and upper bounds. Standardising needs `variance`."""
        if variance is None:
            return self.factor, self.factor, self.lower, self.upper
        return *standardized_factors(self.factor, variance), self.lower, self.upper
