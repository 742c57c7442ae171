"""NIST's Statistical Reference Datasets for linear regression."""

import re
from typing import NamedTuple

import numpy as np

# The correct digits of the exact solution to each problem once its data are rounded to float64.
BEST_DIGITS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    has_intercept: bool
    coef: np.ndarray  # certified, the intercept first
    se: np.ndarray


def load(folder, name):
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    certified = [line.split() for line in lines[30:60] if re.match(r"\s+B\d+\s", line)]
    coef, se = np.array([row[1:] for row in certified], float).T
    table = np.loadtxt(lines[60:])
    has_intercept = certified[0][0] == "B0"
    X = table[:, 1:]
    if X.shape[1] == 1:
        X = np.hstack([X**k for k in range(1, len(coef) + 1 - has_intercept)])
    return Problem(X, table[:, 0], has_intercept, coef, se)


def digits(got, certified):
    """The fewest correct digits, at most 15. The error is absolute where the truth is zero."""
    error = np.abs(got - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(error.max(), 1e-15))
