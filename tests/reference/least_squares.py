"""Least squares and ridge through the singular value decomposition."""

import numpy as np


def centre(X, y, weights=None, fit_intercept=True):
    """(√w·(X - its means), √w·(y - its mean), the means of X, the mean of y)"""
    weights = np.ones(len(X)) if weights is None else weights
    x_mean = fit_intercept * np.average(X, axis=0, weights=weights)
    y_mean = fit_intercept * np.average(y, axis=0, weights=weights)
    root = np.sqrt(weights)
    return root[:, None] * (X - x_mean), (root * (y - y_mean).T).T, x_mean, y_mean


def ridge(X, y, alpha=0.0, weights=None, fit_intercept=True):
    """The shortest (coef, intercept) that minimises Σw·residual² + Σ alpha·coef²."""
    A, b, x_mean, y_mean = centre(X, y, weights, fit_intercept)
    if np.any(alpha):
        p = X.shape[1]
        A = np.vstack([A, np.sqrt(alpha) * np.eye(p)])
        b = np.concatenate([b, np.zeros((p, *b.shape[1:]))])
    coef = np.linalg.lstsq(A, b, rcond=1e-12)[0].T
    return coef, y_mean - coef @ x_mean


def leave_one_out_errors(X, y, alphas):
    """The mean squared leave-one-out error for each alpha, from the leverages."""
    A, b, _, _ = centre(X, y)
    U, s, _ = np.linalg.svd(A, full_matrices=False)
    kept = s[:, None] ** 2 / (s[:, None] ** 2 + alphas)
    residuals = b[:, None] - U @ (kept * (U.T @ b)[:, None])
    leverages = 1 / len(X) + U**2 @ kept
    return np.mean((residuals / (1 - leverages)) ** 2, axis=0)


def precise_ridge(X, y, alpha=0.0, weights=None, fit_intercept=True):
    """The same from the normal equations at 120 digits. Least squares is ridge's limit."""
    import mpmath

    with mpmath.workdps(120):
        exact = np.vectorize(lambda value: mpmath.mpf(float(value)), otypes=[object])
        X, y, w = exact(X), exact(y), exact(np.ones(len(X)) if weights is None else weights)
        x_mean, y_mean = fit_intercept * (w @ X) / w.sum(), fit_intercept * (w @ y) / w.sum()
        A = X - x_mean
        gram = (A.T * w) @ A + np.diag(exact(alpha + np.zeros(X.shape[1])) + mpmath.mpf("1e-60"))
        right = (A.T * w) @ (y - y_mean)
        coef = np.array(list(mpmath.lu_solve(gram.tolist(), right.tolist())), dtype=object)
        return coef.astype(float), float(y_mean - x_mean @ coef)
