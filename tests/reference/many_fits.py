"""Grouped and rolling fits, each one afresh."""

import numpy as np

from tests.reference.least_squares import centre, ridge


def standard_errors(X, y, alpha=0.0, weights=None, fit_intercept=True, rows=None):
    """(se, the intercept's) from σ²(XᵀWX + alpha·I)⁻¹, where σ² = RSS / (rows - trace of hat)."""
    weights = np.ones(len(X)) if weights is None else weights
    A, b, means, _ = centre(X, y, weights, fit_intercept)
    inverse = np.linalg.inv(A.T @ A + alpha * np.eye(X.shape[1]))
    rows = np.count_nonzero(weights) if rows is None else rows
    freedom = rows - fit_intercept - np.trace(inverse @ A.T @ A)
    noise = np.sum((b - A @ ridge(X, y, alpha, weights, fit_intercept)[0]) ** 2) / freedom
    of_intercept = fit_intercept / weights.sum() + means @ inverse @ means
    return np.sqrt(noise * np.diag(inverse)), np.sqrt(noise * of_intercept)


def grouped(X, y, groups, alpha=0.0, weights=None, fit_intercept=True, fit=ridge):
    """The two results of `fit`, stacked over the sorted groups."""
    weights = np.ones(len(X)) if weights is None else weights
    members = (groups == key for key in np.unique(groups))
    fits = [fit(X[rows], y[rows], alpha, weights[rows], fit_intercept) for rows in members]
    return tuple(map(np.array, zip(*fits, strict=True)))


def window_of(i, X, y, window=None, times=None, halflife=None, weights=None):
    """The usable rows of the window that ends at row i, and the decay of each."""
    ages = i - np.arange(i + 1) if times is None else times[i] - times[: i + 1]
    rows = np.arange(i + 1) if window is None else np.flatnonzero(ages < window)
    decay = np.ones(len(rows)) if halflife is None else 0.5 ** (ages[rows] / halflife)
    usable = ~np.isnan(X[rows].sum(axis=1) + y[rows]) & (decay > 2.0**-1000)
    if weights is not None:
        usable &= weights[rows] > 0
    return rows[usable], decay[usable]
