"""The elastic net in plain NumPy: its objective, its optimality conditions, and a slow solver."""

import numpy as np


def _prepare(X, y, sample_weight, fit_intercept):
    """Centred X and y, in extended precision, and weights that add up to one."""
    X = np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.longdouble)
    y = np.asarray(y, np.longdouble)
    w = np.ones(len(y), np.longdouble) * (1 if sample_weight is None else sample_weight)
    w /= w.sum()
    for _ in range(2 * fit_intercept):  # the second time removes the rounding of the first
        X, y = X - w @ X, y - w @ y
    return X, y, w


def _penalties(X, w, alpha, l1_ratio, penalty_factor, standardize):
    factor = np.ones(X.shape[1]) * (1 if penalty_factor is None else np.asarray(penalty_factor))
    scale = np.sqrt(w @ (X - w @ X) ** 2) if standardize else 1
    return alpha * l1_ratio * factor * scale, alpha * (1 - l1_ratio) * factor * scale**2


def objective(X, y, coef, intercept, alpha, l1_ratio=1.0):
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef @ coef) / 2
    return np.mean((y - intercept - X @ coef) ** 2) / 2 + alpha * penalty


def violation(
    X,
    y,
    coef,
    alpha,
    l1_ratio=1.0,
    *,
    fit_intercept=True,
    sample_weight=None,
    penalty_factor=None,
    standardize=False,
    bounds=(-np.inf, np.inf),
):
    """The worst breach of the KKT conditions, over the norms of its column and of y."""
    X, y, w = _prepare(X, y, sample_weight, fit_intercept)
    l1, l2 = _penalties(X, w, alpha, l1_ratio, penalty_factor, standardize)
    if np.any((coef < bounds[0]) | (coef > bounds[1])):
        return np.inf
    pull = (w * (y - X @ coef)) @ X - l2 * coef
    rise = (pull - np.where(coef >= 0, l1, -l1)) * (coef < bounds[1])
    fall = (np.where(coef > 0, l1, -l1) - pull) * (coef > bounds[0])
    norms = np.sqrt((w @ X**2) * (w @ y**2))
    return float(np.max(np.maximum(np.maximum(rise, fall), 0) / np.where(norms > 0, norms, 1)))


def elastic_net(X, y, alpha, l1_ratio=1.0, start=None, tolerance=1e-14):
    """(coef, intercept) by cyclic coordinate descent, for well-conditioned X."""
    means, mean = X.mean(axis=0), y.mean()
    gram, linear = (X - means).T @ (X - means) / len(y), (y - mean) @ (X - means) / len(y)
    coef = np.zeros(X.shape[1]) if start is None else start.copy()
    while True:
        before = coef.copy()
        for j in range(len(coef)):
            pull = linear[j] - gram[j] @ coef + gram[j, j] * coef[j]
            shrunk = np.sign(pull) * max(abs(pull) - alpha * l1_ratio, 0)
            coef[j] = shrunk / (gram[j, j] + alpha * (1 - l1_ratio))
        if np.abs(coef - before).max() <= tolerance * np.abs(coef).max():
            return coef, mean - means @ coef
