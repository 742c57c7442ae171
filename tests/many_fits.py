"""Data that is hard for many fits at once, and the comparison with a fresh fit."""

import numpy as np
from numpy.testing import assert_allclose

from fastreg import solvers


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, size=(n, p))
    return X, X @ rng.normal(size=p) + 2 + rng.normal(size=n)


def _hard_columns(X, y):
    n, (a, b, c) = len(X), X.T
    steps = np.arange(n)
    spike = np.where(steps % 150 == 40, 1.0, 0.0)
    counts = np.round(4 * a), np.round(4 * b)
    return {
        "easy": (a, b, c, y),
        "Unix time": (1.7e9 + steps, b, c, y + 0.01 * steps),
        "Unix nanoseconds": (a, 1.7e18 + 1e9 * steps, c, y),
        "outlier in x": (a + 1e15 * spike, b, c, y),
        "outlier in y": (a, b, c, y + 1e18 * spike),
        "outlier in a row": (a + 1e9 * spike, b - 1e9 * spike, c, y + 1e9 * spike),
        "outlier whose square overflows": (a, b + 1e250 * spike, c, y),
        "tiny units": (1e-170 * a, b, c, y),
        "huge units": (1e170 * a, b, 1e160 * c, 1e165 * y),
        "constant at times": (a, np.where(steps % 200 < 100, 0.1, b), spike, y),
        "constant but for rounding": (a, 0.3 + 2.0**-54 * (steps % 2), c, y),
        "constant y": (a, b, c, np.full(n, 0.7)),
        "duplicate": (a, b, a, y),
        "two ties": (counts[0], 2 * counts[0] + 1, -(2.0**30) * counts[0], y),
        "sum at times": (*counts, np.where(steps % 200 < 100, sum(counts), c), y),
        "rounded sum": (a, b, 0.1 * a + 0.7 * b, y),
        "all dummies": (*np.eye(3)[steps % 3].T, y),
        "nearly collinear": (a, a + 1e-7 * b, c, y),
        "cubic": (100.0 + steps, (100.0 + steps) ** 2, (100.0 + steps) ** 3, y),
        "dominant column": (1e10 * a, b, c, y + 1e10 * a),
        "exact fit": (*counts, c, 3 * counts[0] - counts[1] + 1),
    }


HARD = list(_hard_columns(*problem(3, 3)))


def hard_problem(name, n):
    *columns, y = _hard_columns(*problem(n, 3))[name]
    return np.column_stack(columns), y


def assert_fresh(fits, index, X, y, weights=None, alpha=0.0):
    """Fit `index` is that of these rows: each coefficient to nine digits, or else its effect
    to twelve digits of the range of y."""
    fresh = solvers.ridge(X, y, alpha, fit_intercept=fits.fit_intercept, sample_weight=weights)
    roots = np.ones(len(X)) if weights is None else np.sqrt(weights / weights.max())
    spreads = np.abs(roots * (np.c_[X, y] - fits.fit_intercept * np.r_[X[-1], y[-1]]).T).max(axis=1)
    slack = 1e-12 * spreads[-1] / np.where(spreads[:-1] > 0, spreads[:-1], 1e12)
    errors = np.abs(fits.coef[index] - fresh.coef)
    assert (errors <= 1e-9 * np.abs(fresh.coef) + slack).all(), (index, errors, fresh.coef)
    size = np.abs(X[-1]) @ (1e-9 * np.abs(fresh.coef) + slack) + 1e-12 * spreads[-1]
    assert_allclose(fits.intercept[index], fresh.intercept, rtol=1e-9, atol=size)
    assert fits.rank[index] == fresh.rank or fresh.rank is None
    assert fits.nobs[index] == np.count_nonzero(roots)
