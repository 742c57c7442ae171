"""RANSAC, Theil-Sen and Huber in plain NumPy."""

from itertools import combinations

import numpy as np


def least_squares(X, y):
    """(intercept, coef) in one vector."""
    return np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0]


def ransac(X, y, seed, max_trials=100, probability=0.99):
    """(intercept and coef, inlier mask)."""
    random, (n, p) = np.random.default_rng(seed), X.shape
    threshold = np.median(abs(y - np.median(y)))
    best, trial = np.zeros(n, bool), 0
    while trial < max_trials:
        trial += 1
        rows = random.choice(n, p + 1, replace=False)
        b = least_squares(X[rows], y[rows])
        mask = abs(y - b[0] - X @ b[1:]) <= threshold
        if mask.sum() > best.sum():
            best, clean = mask, np.clip(mask.mean() ** (p + 1), 1e-16, 1 - 1e-16)
            max_trials = min(max_trials, np.log(1 - probability) / np.log1p(-clean))
    return least_squares(X[best], y[best]), best


def spatial_median(points, iterations):
    """By Weiszfeld's iteration, for points in rows."""
    place = points.mean(axis=0)
    for _ in range(iterations):
        weights = 1 / np.maximum(np.linalg.norm(points - place, axis=1), 1e-300)
        place = weights @ points / weights.sum()
    return place


def theil_sen(X, y, subsets=None, iterations=500):
    """Intercept and coef, from the given subsets or else from all minimal ones."""
    if subsets is None:
        subsets = np.array(list(combinations(range(len(X)), X.shape[1] + 1)))
    inverses = np.linalg.pinv(np.c_[np.ones(len(X)), X][subsets])
    return spatial_median(np.einsum("sji,si->sj", inverses, y[subsets]), iterations)


def pairwise_slopes(x, y):
    run, rise = x[:, None] - x, y[:, None] - y
    return rise[run > 0] / run[run > 0]


def huber_objective(X, y, intercept, coef, scale, epsilon=1.35, alpha=1e-4, weights=1.0):
    size = abs(y - intercept - X @ coef)
    inside = np.minimum(size, epsilon * scale)
    losses = scale + inside**2 / scale + 2 * epsilon * (size - inside)
    return np.sum(weights * losses) + alpha * coef @ coef


def huber(X, y, epsilon=1.35, alpha=1e-4, weights=1.0, iterations=300):
    """(intercept, coef, scale), by reweighted least squares and Huber's iteration for the scale."""
    weights, means = weights * np.ones(len(y)), X.mean(axis=0)
    A, penalty = np.c_[np.ones(len(y)), X - means], np.diag(np.r_[0, np.full(len(means), alpha)])
    b, scale = np.r_[np.median(y), 0 * means], np.std(y)
    for _ in range(iterations):
        h = weights / np.maximum(scale, abs(y - A @ b) / epsilon)
        b = np.linalg.solve((A.T * h) @ A + penalty, A.T @ (h * y))
        clipped = np.minimum(abs(y - A @ b), epsilon * scale)
        scale = np.sqrt(np.average(clipped**2, weights=weights))
    return b[0] - means @ b[1:], b[1:], scale
