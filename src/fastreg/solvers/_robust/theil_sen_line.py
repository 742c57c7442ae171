"""The Theil-Sen line: order statistics of the slopes between all pairs, without listing them."""

from dataclasses import dataclass, field
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtri

from fastreg._kernels.robust.slopes import raise_slope
from fastreg._parameters import check_number
from fastreg._types import Floats
from fastreg.solvers._conversion import as_numbers
from fastreg.solvers._input import as_row_values
from fastreg.solvers._order import median_in_place
from fastreg.solvers._result import LinearFit

SAMPLED_PER_POINT = 2
LISTED_PER_POINT = 6
DEVIATIONS = 2.5  # a bracket that misses its rank costs time, never accuracy
SLOPE_ROUNDING = 2 * 2.0**-52  # of a difference divided by a difference
MOST_ROUNDS = 100
_OVERFLOW = "The slopes between the points overflow. Rescale x or y."


@dataclass(slots=True, eq=False)
class TheilSenLine(LinearFit):
    """The result of `theil_sen_line`, with `slope` and its interval `low_slope`, `high_slope`."""

    slope: float = field(kw_only=True)
    low_slope: float = field(kw_only=True)
    high_slope: float = field(kw_only=True)


def theil_sen_line(x: Any, y: Any, *, level: float = 0.95) -> TheilSenLine:
    """The median of the slopes between all pairs of points with different x.

    It is exact, and takes O(n log n) time and O(n) memory. The intercept is the median of
    y - slope·x.

    Parameters
    ----------
    x, y : n values each.
    level : the confidence of the slope's interval (Sen, 1968, with ties as in SciPy).

    Returns
    -------
    A fit with `slope`, `intercept`, `low_slope` and `high_slope`.
    """
    level = check_number("level", level, 0, 1, exclude_low=True)
    x = np.atleast_1d(as_numbers(x, "x"))
    n = len(x)
    if n < 2:
        raise ValueError(f"A line needs at least 2 points, but x has {n}.")
    x, y = as_row_values(x, n, "x"), as_row_values(y, n, "y")
    points = np.stack([x, y]).take(x.argsort(), axis=1)
    x_ties, y_ties = _tie_sizes(points[0]), _tie_sizes(np.sort(y))
    if len(x_ties):
        points = points.take(np.lexsort(points[::-1]), axis=1)
    pairs = n * (n - 1) // 2 - int((x_ties * (x_ties - 1) // 2).sum())
    if pairs == 0:
        raise ValueError(f"Every x is {x[0]:g}, so there is no slope. Give x two different values.")

    variance = _kendall_term(np.array([n])) - _kendall_term(x_ties) - _kendall_term(y_ties)
    reach = min(ndtri(0.5 + level / 2 - 1e-17) * sqrt(max(variance, 1e-9)), pairs)
    low, high = max(round((pairs - reach) / 2) - 1, 0), min(round((pairs + reach) / 2), pairs - 1)
    ranks = [low, (pairs - 1) // 2, pairs // 2, high]
    selection = _Selection(points, sorted(set(ranks)), pairs)
    low_slope, below, above, high_slope = (selection.found[rank] for rank in ranks)
    slope = below / 2 + above / 2
    if not isfinite(slope):
        raise ValueError(_OVERFLOW)
    return TheilSenLine(
        np.array([slope]),
        float(median_in_place(y - slope * x)),
        slope=slope,
        low_slope=low_slope,
        high_slope=high_slope,
    )


def _tie_sizes(ordered: Floats) -> Any:
    differs = ordered[1:] != ordered[:-1]
    if differs.all():
        return np.zeros(0, np.int64)
    return np.diff(np.flatnonzero(np.concatenate([[True], differs, [True]]))).astype(np.int64)


def _kendall_term(sizes: Any) -> float:
    return float((sizes * (sizes - 1.0) * (2 * sizes + 5)).sum()) / 18 if len(sizes) else 0.0


class _Selection:
    """Finds the slopes of given ranks, counted from zero, by narrowing intervals around them.

    A sample of the slopes in an interval says where to cut it. A sweep over the pieces counts
    their slopes exactly, and samples again; a small enough piece is listed whole.
    """

    def __init__(self, points: Floats, ranks: list[int], pairs: int) -> None:
        n = points.shape[1]
        self.sampled, self.listed = 512 + SAMPLED_PER_POINT * n, 4096 + LISTED_PER_POINT * n
        self.least_slope = 1e-290 / min(1, max(-points[0, 0], points[0, -1]))
        self.found: dict[int, float] = {}
        self._sweep(points, -inf, 0, [(inf, pairs)], ranks, 0)

    def _spacing(self, count: float) -> float:
        return 1 if count <= self.listed / 2 else count / self.sampled

    def _sweep(
        self,
        points: Floats,
        low: float,
        below: int,
        pieces: list[tuple[float, float]],
        ranks: list[int],
        depth: int,
    ) -> None:
        """Go through pieces (upper end, expected slopes or 0 if no rank is expected) from `low`."""
        if depth > MOST_ROUNDS:
            raise ValueError(_OVERFLOW)
        for high, expected in pieces:
            spacing = self._spacing(expected) if expected else inf
            moved, count, sample = raise_slope(points, high, spacing, self.listed * (expected > 0))
            inside = [rank for rank in ranks if rank < below + count]
            if inside:
                if sample is None or len(sample) < min(count, self.sampled / 4):
                    sample = raise_slope(points, high, self._spacing(count), self.listed)[2]
                assert sample is not None
                if pieces := self._settle(low, high, below, count, sample, inside):
                    del sample
                    self._sweep(points, low, below, pieces, inside, depth + 1)
                ranks = ranks[len(inside) :]
                if not ranks:
                    return
            points, low, below = moved, high, below + count
        for rank in ranks:  # only slopes within rounding of a cut can have been counted twice
            self.found[rank] = low

    def _margin(self, slope: float) -> float:
        return max(SLOPE_ROUNDING * abs(slope), self.least_slope)

    def _settle(
        self, low: float, high: float, below: int, count: int, sample: Floats, ranks: list[int]
    ) -> list[tuple[float, float]]:
        """Record the ranks' slopes if the sample shows them, or else return the pieces to sweep."""
        size = len(sample)
        places = [(rank - below) * size // count for rank in ranks]
        sample.sort()
        if size == count or (isfinite(high - low) and high - low <= 5 * self._margin(high)):
            self.found.update(zip(ranks, sample[places].tolist(), strict=True))
            return []

        brackets: list[list[int]] = []
        for place in places:
            reach = 2 + int(DEVIATIONS * sqrt(place * (size - place) / size))
            if brackets and place - reach <= brackets[-1][1]:
                brackets[-1][1] = place + reach
            else:
                brackets.append([place - reach, place + reach])
        firsts = [first for first, _ in brackets if first >= 0]
        lasts = [last for _, last in brackets if last < size]
        for place in places:  # a large tie has to be cut out, or the interval would not shrink
            value = float(sample[place])
            tied = sample.searchsorted([value - self._margin(value), value + self._margin(value)])
            near = self._margin(value) * 8 >= min(value - low, high - value)
            if near or tied[1] - tied[0] > size / 16:
                firsts.append(place)
                lasts.append(place)
        cuts = {value - self._margin(value) for value in sample[firsts].tolist()}
        cuts |= {value + self._margin(value) for value in sample[lasts].tolist()}
        ends = [*sorted(cut for cut in cuts if low < cut < high), high]
        stops = sample.searchsorted(ends, "right").tolist()
        return [
            (end, (stop - start) * count / size if any(start <= i < stop for i in places) else 0)
            for end, start, stop in zip(ends, [0, *stops], stops, strict=False)
        ]
