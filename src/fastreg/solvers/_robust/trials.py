"""RANSAC's rules, whatever the model: the sample, the threshold, the winner, and when to stop."""

from math import ceil, inf, isqrt, log
from numbers import Integral
from typing import Any

import numpy as np

from fastreg._kernels.robust.consensus import values_between
from fastreg._kernels.robust.subsets import draw_subsets
from fastreg._parameters import check_integer, check_number
from fastreg._types import Floats, Indices
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._order import few_rows, median_in_place

LOSSES = ("absolute_error", "squared_error")
MEDIAN_SAMPLE = 4096
_EPSILON = 2.0**-52


def sample_size(min_samples: Any, unknowns: int, p: int, n: int) -> int:
    """The rows in each sample, given a count, a fraction or None."""
    if min_samples is None:
        size = p + 1 if n != unknowns else n
    elif isinstance(min_samples, Integral):
        size = check_integer("min_samples", min_samples)
    else:
        share = check_number("min_samples", min_samples, 0, 1, exclude_low=True)
        size = ceil(share * n) if share < 1 else 1
    if size > n:
        raise ValueError(
            f"`min_samples` may not be larger than number of samples: n_samples = {n}. RANSAC "
            f"draws {size} rows at a time from those of positive weight. Give it more rows."
        )
    return size


def _median(values: Floats, centre: float | None) -> float:
    """Of the values, or of their distances from `centre`. A sample says where to look for it."""
    n = len(values)
    step = n // MEDIAN_SAMPLE | 1 if n > 8 * MEDIAN_SAMPLE else 1
    sample = values[::step].copy() if centre is None else np.abs(values[::step] - centre)
    if step == 1:
        return float(median_in_place(sample))
    sample.sort()
    middle, reach = len(sample) // 2, 2 * isqrt(len(sample))
    below, between = values_between(values, centre, sample[middle - reach], sample[middle + reach])
    if not (below <= (n - 1) // 2 and n // 2 < below + len(between)):
        return float(np.median(values if centre is None else np.abs(values - centre)))
    between.partition(n // 2 - below)
    upper = float(between[n // 2 - below])
    return upper if n % 2 else float(between[: n // 2 - below].max()) / 2 + upper / 2


def inlier_threshold(residual_threshold: Any, y: Floats, squared: bool) -> float:
    """The given threshold, or the median absolute deviation of y. Zero allows for rounding."""
    if residual_threshold is None:
        values = y.ravel()
        with np.errstate(invalid="ignore", over="ignore"):
            threshold = _median(values, _median(values, None))
    else:
        threshold = check_number("residual_threshold", residual_threshold, allow_infinity=True)
    if threshold:
        return threshold
    values = np.sort(y[few_rows(len(y))], axis=None)
    low, high = float(values[len(values) // 3]), float(values[2 * len(values) // 3])
    rounding = 1e-12 * (high - low) + 16 * _EPSILON * max(abs(low), abs(high))
    return rounding * rounding if squared else rounding


def _check_limit(name: str, value: Any) -> float:
    return inf if isinstance(value, float) and value == inf else check_integer(name, value, 0)


class Trials:
    """The course of one search. Call `begin`, then count a skip or `offer` a candidate."""

    def __init__(
        self,
        max_trials: Any,
        stop_probability: Any,
        max_skips: Any = inf,
        stop_n_inliers: Any = inf,
        stop_score: Any = inf,
    ) -> None:
        self.limit = _check_limit("max_trials", max_trials)
        self.probability = check_number("stop_probability", stop_probability, 0, 1)
        self.max_skips = _check_limit("max_skips", max_skips)
        self.stop_n_inliers = _check_limit("stop_n_inliers", stop_n_inliers)
        self.stop_score = check_number("stop_score", stop_score, -inf, allow_infinity=True)
        self.count = self.too_few_inliers = self.invalid_data = self.invalid_model = 0
        self.n_inliers, self.score = 1, -inf
        self.best: Any = None
        self.satisfied = False

    def draw(self, bits: np.random.BitGenerator, n: int, size: int, count: int) -> Indices:
        """The next samples. They are scikit-learn's, so that a seed gives the same fit in both."""
        self._n, self._size = n, size
        return draw_subsets(bits, n, size, count, size / n > 0.01)

    def _skipped_too_many(self) -> bool:
        return self.too_few_inliers + self.invalid_data + self.invalid_model > self.max_skips

    def begin(self) -> bool:
        """Whether there is to be another trial."""
        if self.count >= self.limit:
            return False
        self.count += 1
        if self._skipped_too_many():
            self.limit = 0
        return self.limit > 0

    def offer(self, n_inliers: int, score: float, candidate: Any) -> None:
        """Keep the candidate if it has the most inliers so far, or as many and no worse a score."""
        if n_inliers < self.n_inliers:
            self.too_few_inliers += 1
        elif n_inliers > self.n_inliers or not score < self.score:
            self.n_inliers, self.score, self.best = n_inliers, score, candidate
            self.satisfied = n_inliers >= self.stop_n_inliers or score >= self.stop_score
            self.limit = 0 if self.satisfied else min(self.limit, self._needed())

    def _needed(self) -> float:
        """The trials after which a sample of inliers only has come with `stop_probability`."""
        miss = max(_EPSILON, 1 - (self.n_inliers / self._n) ** self._size)
        if miss == 1:
            return inf if self.probability else 0
        return ceil(log(max(_EPSILON, 1 - self.probability)) / log(miss))

    def winner(self, unknowns: int = 0) -> Any:
        """The best candidate. A linear model fits any `unknowns` rows, which is no consensus."""
        advice = "See estimator attributes for diagnostics (n_skips*)."
        if self._skipped_too_many():
            if self.best is None:
                raise ValueError(
                    "RANSAC skipped more iterations than `max_skips` without finding a valid "
                    f"consensus set. Raise `max_skips` or `residual_threshold`. {advice}"
                )
            warn(
                "RANSAC found a valid consensus set but exited early due to skipping more "
                f"iterations than `max_skips`. {advice}",
                ConvergenceWarning,
            )
        if self.best is None:
            raise ValueError(
                f"RANSAC could not find a valid consensus set: all {self.count} trials were "
                f"invalid or had no inliers. Raise `max_trials` or `residual_threshold`. {advice}"
            )
        if self.n_inliers <= unknowns < self._n / 2 and not self.satisfied:
            raise ValueError(
                f"RANSAC could not find a valid consensus set: the best of {self.count} trials "
                f"agrees with {self.n_inliers} of {self._n} rows, no more than it was fitted to. "
                "Raise `residual_threshold` to the size of the noise."
            )
        return self.best
