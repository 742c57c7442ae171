"""Ridge along a grid of penalties, and its cross-validation scores."""

import numpy as np

from fastreg._kernels import products
from fastreg._types import Floats
from fastreg.solvers._input import Data, total_weight
from fastreg.solvers._linear.least_squares import SPARSE_DIRECT_SIZE, fit_ridge, penalty_factors
from fastreg.solvers._linear.spectrum import Spectrum, decompose


def default_alphas(data: Data, count: int, standardize: bool) -> Floats:
    """A falling grid, from where ridge leaves almost nothing to where it changes almost nothing."""
    total = total_weight(data)
    variances = data.variances()
    variances = np.ones(1) if standardize or not variances.any() else variances[variances > 0]
    return total * np.geomspace(1e3 * variances.max(), 1e-5 * variances.min(), count)


def spectrum_of(data: Data, alphas: Floats, fit_intercept: bool, standardize: bool) -> Spectrum:
    factors = penalty_factors(data, standardize, None)
    scale = None if factors is None else np.sqrt(factors)
    return decompose(data, fit_intercept, alphas.min(), scale)


def solve_path(
    data: Data, alphas: Floats, fit_intercept: bool, standardize: bool
) -> tuple[Floats, Floats]:
    """The coefficients (alphas x targets x p) and the intercepts (alphas x targets)."""
    design = data.design
    data = data.with_y(data.y.reshape(design.n, -1))
    coefs = np.empty((len(alphas), data.y.shape[1], design.p))
    intercepts = np.empty(coefs.shape[:2])
    # Without a penalty, rounding in the decomposition could sway the split between aliased columns.
    shared = (alphas > 0) & (not design.is_sparse or min(design.n, design.p) <= SPARSE_DIRECT_SIZE)
    if shared.any():
        spectrum = spectrum_of(data, alphas[shared], fit_intercept, standardize)
        coefs[shared], intercepts[shared] = spectrum.solve(alphas[shared])
    factors = None if shared.all() else penalty_factors(data, standardize, None)
    for k in np.flatnonzero(~shared):
        fit = fit_ridge(data, alphas[k], fit_intercept, factors)
        coefs[k], intercepts[k] = fit.coef, fit.intercept
    return coefs, intercepts


def path_errors(test: Data, coefs: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
    """On `test`: the mean squared errors (alphas x targets), and the variances of the targets."""
    n, p = test.design.n, test.design.p
    Y = test.y.reshape(n, -1)
    shares = np.full(n, 1 / n) if test.weights is None else test.weights / test.weights.sum()
    errors, _ = products.predict(test.design, coefs.reshape(-1, p), intercepts.ravel())
    errors = errors.reshape(n, *intercepts.shape)
    errors -= Y[:, None]
    return np.einsum("i,iat,iat->at", shares, errors, errors), Data(Y, Y[:, 0], shares).variances()


def fold_scores(errors: list[tuple[Floats, Floats]]) -> Floats:
    """alphas x folds: R², or the negated squared error if y is constant in some fold."""
    squares, variances = (np.array(part) for part in zip(*errors, strict=True))
    scores = 1 - squares / variances[:, None] if variances.all() else -squares
    return scores.mean(axis=2).T
