"""Profile-likelihood intervals."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.models._fit import critical_value

_MAX_EXPANSIONS = 30


def profile_intervals(
    profile: Callable[[int, float], float],
    minimum: float,
    names: Sequence[str],
    coef: NDArray[np.float64],
    scale: NDArray[np.float64],
    level: float,
    lower: ArrayLike = -math.inf,
    upper: ArrayLike = math.inf,
) -> NDArray[np.float64]:
    """Return, per coefficient, the ends of {v: 2 (profile(j, v) - minimum) <= chi²₁(level)}.

    `profile(j, v)` is the minimum of -loglik with coefficient j held at v, and infinity or NaN
    where v is impossible; for a GLM, deviance / (2 dispersion) serves. `minimum` is its value at
    the estimates. Each side of each coefficient is explored in turn, from the estimate outwards,
    so `profile` can start from the nearest of its earlier solutions. `scale` is about one standard
    error. An end that the likelihood never reaches is the bound, `lower` or `upper`. A NaN
    coefficient has a NaN interval.
    """
    cutoff = critical_value(level)
    bounds = np.column_stack(np.broadcast_arrays(lower, upper, coef)[:2])
    intervals = np.full((len(coef), 2), np.nan)
    lowest = np.zeros(len(coef))

    def rise(j: int, value: float) -> float:
        change = profile(j, value) - minimum
        lowest[j] = np.fmin(lowest[j], change)
        return change

    for j in map(int, np.flatnonzero(np.isfinite(coef))):
        for side, sign in enumerate((-1, 1)):
            step = sign * scale[j]
            intervals[j, side] = _end(partial(rise, j), coef[j], step, bounds[j, side], cutoff)
    if lowest.min(initial=0) < -0.05:
        name = names[int(lowest.argmin())]
        warn(
            f"Profiling {name!r} found a log-likelihood higher than the fit's by "
            f"{-lowest.min():.3g}, so the fit is not the maximum and the intervals are unreliable.",
            ConvergenceWarning,
        )
    return intervals


def _end(
    rise: Callable[[float], float], estimate: float, step: float, bound: float, cutoff: float
) -> float:
    """Solve sqrt(2 rise(estimate + t step)) = cutoff for t > 0, where the left side is nearly t."""

    def value(t: float) -> float:
        return bound if t >= room else estimate + t * step

    @cache
    def excess(t: float) -> float:
        change = rise(value(t)) if t else 0.0
        root = math.inf if math.isnan(change) else math.sqrt(2 * max(change, 0))
        return min(root - cutoff, 10 * cutoff)

    room = (bound - estimate) / step
    inside, t = 0.0, cutoff / 2
    for _ in range(_MAX_EXPANSIONS):
        t = min(t, room)
        if excess(t) >= 0:
            return value(brentq(excess, inside, t, xtol=1e-12, rtol=1e-7))
        if t == room:
            break
        # Aim a little past where a straight line through the origin meets the cutoff.
        inside, t = t, t * min(4, max(1.5, 1.1 * cutoff / max(excess(t) + cutoff, 1e-3)))
    return bound
