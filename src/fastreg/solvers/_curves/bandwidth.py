"""The bandwidth of a kernel regression, by leave-one-out cross-validation."""

from collections.abc import Callable
from math import comb

import numpy as np

from fastreg._types import Floats, Indices
from fastreg.solvers._curves.smoother import Rows, arrange, sort_rows

MOST_POINTS_ON_A_LINE = 10_000  # more are grouped with their neighbours
MOST_POINTS_IN_SPACE = 3_000  # more are sampled
_CHEAP_TERMS = 24  # a polynomial with more gets a smaller sample, at the same cost
_GROUPS_PER_BANDWIDTH = 8  # the fewest at which grouping leaves the criterion as it is
_MOST_CANDIDATES = 48
_REFINEMENTS = 6


class _Criterion:
    """The weighted sum of squared leave-one-out errors, given rows sorted into points.

    Each point is fitted from the others. Where its rows differ in y, the rest of them are then
    added back, which moves the fit towards their mean. Rows that agree in y stay out together:
    copies of one row would predict each other perfectly at the smallest bandwidth.
    """

    def __init__(
        self, points: Floats, starts: Indices, y: Floats, weights: Floats | None, unit: Floats
    ) -> None:
        counts, w = np.diff(starts, append=len(y)), np.ones(len(y)) if weights is None else weights
        self.weight, sums = np.add.reduceat(w, starts), np.add.reduceat(w * y, starts)
        self.mean = sums / self.weight
        self.index = arrange(points, self.weight, sums, unit)
        self.mixed = np.minimum.reduceat(y, starts) < np.maximum.reduceat(y, starts)
        # The rows of mixed points, in classes of one weight: a point's rows, or else single rows.
        if weights is None:
            self.point = np.flatnonzero(self.mixed)
            scatter = np.add.reduceat((y - self.mean.repeat(counts)) ** 2, starts)
            self.classes = 1.0, counts[self.mixed], self.mean[self.mixed], scatter[self.mixed]
        else:
            rows = self.mixed.repeat(counts)
            self.point = np.arange(len(starts)).repeat(counts)[rows]
            self.classes = w[rows], w[rows], y[rows], 0.0  # type: ignore[assignment]

    def error(self, values: Floats, precisions: Floats) -> float:
        alone = np.sum((self.weight * (self.mean - values) ** 2)[~self.mixed])
        total = precisions + self.weight
        fitted = ((precisions * values + self.weight * self.mean) / total)[self.point]
        row_weight, class_weight, mean, scatter = self.classes
        one_less_leverage = np.maximum(1 - row_weight / total[self.point], 1e-15)
        squares = scatter + class_weight * (mean - fitted) ** 2
        return float(alone + np.sum(squares / one_less_leverage**2))


def _minimise(error: Callable[[float], float], low: float, high: float, rounding: float) -> float:
    """Scan downwards on a log scale, then close in on the best. Ties go to the wider bandwidth."""
    step = max(np.log(2) / 2, np.log(high / low) / _MOST_CANDIDATES)
    best, least = high, error(high)

    def consider(candidates: Floats) -> None:
        nonlocal best, least
        for candidate in candidates[candidates <= high].tolist():
            value = error(candidate)
            if value < least * (1 - 1e-9) - rounding:
                best, least = candidate, value

    consider(high * np.exp(-np.arange(step, np.log(high / low) + step, step)))
    for halvings in range(1, _REFINEMENTS + 1):
        consider(best * np.exp(np.array([step, -step]) / 2**halvings))
    return best


def choose_bandwidth(rows: Rows, kernel: str, degree: int) -> Floats:
    """One bandwidth for each column, in proportion to the columns' standard deviations."""
    order, points, starts = sort_rows(rows.X)
    n, p = points.shape
    if n == 1:
        return np.ones(p)
    starts = np.arange(n) if starts is None else starts
    y = rows.y.take(order) - rows.level
    y /= np.abs(y).max() or 1
    weights = None if rows.weights is None else rows.weights.take(order)
    mass = np.diff(starts, append=len(y)) if weights is None else np.add.reduceat(weights, starts)
    extent = np.where(rows.high > rows.low, rows.high - rows.low, 1)
    standard = (points - rows.low) / extent
    standard -= np.average(standard, axis=0, weights=mass)
    deviation = np.sqrt(np.average(standard**2, axis=0, weights=mass))
    deviation[deviation == 0] = 1
    unit, widest = extent * deviation, 4 * float(np.linalg.norm(1 / deviation))

    def search(criterion: _Criterion, low: float, high: float) -> float:
        def error(factor: float) -> float:
            fits = criterion.index.fits(None, factor * unit, kernel, degree, rows.cutoff)
            return criterion.error(*fits)

        return _minimise(error, max(low, 1e-30), high, 1e-24 * float(criterion.weight.sum()))

    if p > 1:
        terms, shrink = comb(p + degree, p), 1.0
        most = max(MOST_POINTS_IN_SPACE * _CHEAP_TERMS // max(terms, _CHEAP_TERMS), 2 * terms)
        if n > most:
            # The best bandwidth falls as n^(-1/(2·order + p)), where the bias is of that order.
            shrink = (most / n) ** (1 / ((8 if degree == 2 else 4) + p))
            sampled = np.random.default_rng(0).permutation(n) < most
            counts = np.diff(starts, append=len(y))
            kept = sampled.repeat(counts)
            points, y, weights = (
                points[sampled],
                y[kept],
                None if weights is None else weights[kept],
            )
            starts = np.cumsum(counts[sampled]) - counts[sampled]
        criterion = _Criterion(points, starts, y, weights, unit)
        return unit * shrink * search(criterion, _spacing(points / unit) / 4, widest)

    size = -(-n // MOST_POINTS_ON_A_LINE)
    while True:
        groups, firsts = points, np.arange(0, n, size)
        if size > 1:
            moments = np.add.reduceat(mass * (points[:, 0] - rows.low), firsts)
            groups = (moments / np.add.reduceat(mass, firsts))[:, None]
        spacing = float(np.median(np.diff(groups[:, 0])) / unit[0])
        factor = search(_Criterion(groups, starts[firsts], y, weights, unit), spacing / 4, widest)
        if size == 1 or factor > _GROUPS_PER_BANDWIDTH * spacing:
            return unit * factor
        size, widest = max(size // 16, 1), 2 * _GROUPS_PER_BANDWIDTH * spacing


def _spacing(points: Floats) -> float:
    """The typical distance from a point to its nearest neighbour."""
    chosen = points[:: max(len(points) // 32, 1)]
    nearest = [np.partition(((points - point) ** 2).sum(axis=1), 1)[1] for point in chosen]
    return float(np.sqrt(np.median(nearest)))
