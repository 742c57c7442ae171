"""Designs on which coordinate descent alone stops at the wrong variables."""

import numpy as np
from scipy import sparse

KINDS = ["plain", "correlated", "duplicates", "near duplicates", "lags", "units", "indicators"]
LAYOUTS = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]


def draw(kind, n, p, rng):
    X = rng.normal(size=(n, p))
    if kind == "correlated":
        X = 0.1 * X + rng.normal(size=(n, 1))
    elif kind in ("duplicates", "near duplicates"):
        X = X[:, rng.integers(0, 1 + p // 3, p)] + (1e-4 * X if kind != "duplicates" else 0)
    elif kind == "lags":
        series = np.convolve(rng.normal(size=n + p + 60), np.hanning(40) / 4, "valid")
        X = np.column_stack([series[lag : lag + n] for lag in range(p)])
    elif kind == "indicators":
        X = 1.0 * (rng.random((n, p)) < 0.1)
    coef = rng.normal(size=p) * (rng.permutation(p) < 8)
    y = 5 + X @ coef + 0.3 * rng.normal(size=n)
    return (X * 10.0 ** rng.integers(-6, 7, p) if kind == "units" else X), y
