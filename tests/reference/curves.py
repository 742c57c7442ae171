"""Polynomial features, kernel regression and kernel ridge, straight from their definitions."""

from itertools import combinations, combinations_with_replacement

import numpy as np

KERNELS = {
    "gaussian": lambda d: np.exp(-(d**2 - d.min() ** 2) / 2),
    "epanechnikov": lambda d: np.maximum(1 - d**2, 0),
    "tricube": lambda d: np.maximum(1 - d**3, 0) ** 3,
    "box": lambda d: 1.0 * (d <= 1),
}


def polynomial_features(X, low, high, interaction_only=False, include_bias=True):
    choose = combinations if interaction_only else combinations_with_replacement
    degrees = [0] * include_bias + list(range(max(low, 1), high + 1))
    terms = [list(term) for d in degrees for term in choose(range(X.shape[1]), d)]
    return np.array([X[:, term].prod(axis=1) for term in terms]).reshape(-1, len(X)).T


def kernel_regression(X, y, targets, bandwidth, kernel="gaussian", degree=1, weights=1.0):
    """One weighted least-squares fit for each target. Each needs enough rows in reach."""
    fits = []
    for target in targets:
        offsets = (X - target) / bandwidth
        root = np.sqrt(weights * KERNELS[kernel](np.linalg.norm(offsets, axis=1)))
        basis = polynomial_features(offsets, 0, degree)
        fits.append(np.linalg.lstsq(basis * root[:, None], y * root)[0][0])
    return np.array(fits)


def leave_one_out_error(X, y, bandwidth, kernel="gaussian", degree=1, weights=1.0):
    weights, others = weights * np.ones(len(y)), ~np.eye(len(y), dtype=bool)
    fits = [
        kernel_regression(X[rest], y[rest], [x], bandwidth, kernel, degree, weights[rest])[0]
        for x, rest in zip(X, others, strict=True)
    ]
    return np.sum(weights * (y - fits) ** 2)


def kernel_matrix(A, B, kernel, gamma=1.0, degree=3, coef0=1.0):
    if kernel in ("linear", "poly"):
        return A @ B.T if kernel == "linear" else (gamma * A @ B.T + coef0) ** degree
    power = {"rbf": 2, "laplacian": 1}[kernel]
    return np.exp(-gamma * np.array([np.sum(np.abs(a - B) ** power, axis=1) for a in A]))


def kernel_ridge(K, y, alpha, weights=1.0):
    """The dual coefficients."""
    weights = weights * np.ones(len(y))
    return np.linalg.solve(weights[:, None] * K + alpha * np.eye(len(y)), (weights * y.T).T)
