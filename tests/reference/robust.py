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
