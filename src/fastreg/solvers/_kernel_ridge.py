"""Kernel ridge regression: (K + alpha·W⁻¹)·dual = y.

A linear or polynomial kernel is the product of finitely many features, and the fit is their ridge
regression. That is faster if they are few, and keeps the digits that forming K loses to offsets.
"""

from collections import Counter
from math import factorial, prod
from typing import Any

import numpy as np
from scipy import linalg

from fastreg._kernels import pairwise, products
from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.solvers._conversion import as_design, is_sparse
from fastreg.solvers._input import Data
from fastreg.solvers._kernel_matrix import Kernel, as_rows, empty_matrix, fill_kernel, squared_norms
from fastreg.solvers._least_squares import fit_ridge
from fastreg.solvers._polynomial import Terms, expand

_EPSILON = float(np.finfo(float).eps)
_WORST_CONDITION = 1e6  # of K, beyond which features are worth their cost
_AFFORDABLE_FEATURES = 4_000
_BATCH = 2**21  # kernel values or features held at a time in prediction


def _terms(kernel: Kernel) -> Terms | None:
    """The monomials that a kernel is made of, if it is."""
    if kernel.name == "linear":
        return Terms(1, 1, False, False)
    if (
        kernel.name in ("poly", "polynomial")
        and kernel.degree in range(1, 21)
        and kernel.coef0 >= 0
    ):
        degree = int(kernel.degree)
        return Terms(1 if kernel.coef0 else degree, degree, False, kernel.coef0 > 0)
    return None


def _features(kernel: Kernel, terms: Terms, X: Any) -> tuple[Any, Any]:
    """Features whose products make up the kernel, and the factor applied to each monomial."""
    if kernel.name == "linear":
        return X, 1.0

    def coefficient(factors: tuple[int, ...]) -> float:
        rest = terms.high - len(factors)
        ways = factorial(terms.high) // prod(map(factorial, [rest, *Counter(factors).values()]))
        return ways * kernel.gamma ** len(factors) * kernel.coef0**rest

    scale = np.sqrt([coefficient(factors) for factors in terms.factors(X.shape[1])])
    features = expand(as_design(X), terms)
    features *= scale
    return features.tocsr() if is_sparse(X) else features, scale


def _prefers_features(kernel: Kernel, width: int, X: Any, weights: Floats, alpha: float) -> bool:
    n = int(np.count_nonzero(weights))
    if width <= n // 2:
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        diagonal = squared_norms(X)
        if kernel.name != "linear":
            diagonal = (kernel.gamma * diagonal + kernel.coef0) ** kernel.degree
        accurate = np.sum(weights * diagonal) < _WORST_CONDITION * alpha
    if accurate or (alpha == 0 and width > n):  # the residuals would say too little of the dual
        return False
    return kernel.name == "linear" or width <= max(n, _AFFORDABLE_FEATURES)


def _solve_with_features(
    features: Any, Y: Floats, weights: Floats | None, alpha: float
) -> tuple[Floats, Floats]:
    data = Data(features, Y, weights, several_targets=True)
    coef = fit_ridge(data, alpha, fit_intercept=False).coef
    w = 1.0 if weights is None else weights[:, None]
    if alpha:
        return w * (Y - products.predict(data.design, coef, 0.0)[0]) / alpha, coef
    root = np.sqrt(w)
    return root * linalg.lstsq((root * data.design.toarray()).T, coef.T)[0], coef


def _solve_with_matrix(kernel: Kernel, X: Any, Y: Floats, weights: Floats, alpha: float) -> Floats:
    n = len(Y)
    what = f"The kernel matrix of {n:,} × {n:,} values"
    require_memory(8.0 * n * n, what, "Fit a sample of the rows.")
    K = empty_matrix(n, n)

    def penalised_diagonal() -> Floats:
        fill_kernel(K, kernel, X, X, lower=True)
        diagonal = K.diagonal() + alpha / weights
        np.fill_diagonal(K, diagonal)
        return diagonal

    dual = Y.T.copy()
    floors = 8 * np.sqrt(n) * _EPSILON * penalised_diagonal()
    with serial_blas(n > 128):
        if pairwise.solve(K, dual, floors):
            return dual.T

    # Singular or indefinite: the shortest solution of the weighted least-squares problem.
    require_memory(32.0 * n * n, what + ", which is singular,", "Raise alpha.")
    penalised_diagonal()
    root = np.sqrt(weights)[:, None]
    values, vectors = linalg.eigh(np.tril(K) * root * root.T, overwrite_a=True, driver="evd")
    resolved = np.abs(values) > n * _EPSILON * np.abs(values).max()
    if not resolved.all():
        warn(
            f"The kernel matrix is singular with alpha={alpha:g}, so the fit is the shortest "
            "least-squares solution. Raise alpha, or rescale X."
        )
    vectors = vectors[:, resolved]
    return root * (vectors @ (vectors.T @ (root * Y) / values[resolved, None]))


def fit_kernel_ridge(
    kernel: Kernel, X: Any, Y: Floats, weights: Floats | None, alphas: Floats
) -> tuple[Floats, Floats | None]:
    """The dual coefficients (n x k), and if the fit was made with monomials, theirs (k x terms).

    X is as for `fill_kernel`, and there is an alpha for each column of Y.
    """
    dual, terms = np.zeros(Y.shape), _terms(kernel)
    w = np.ones(len(Y)) if weights is None else weights
    if terms and _prefers_features(kernel, terms.width(X.shape[1]), X, w, alphas.min()):
        features, scale = _features(kernel, terms, X)
        coef = np.empty((len(alphas), features.shape[1]))
        for alpha in set(alphas.tolist()):
            same = alphas == alpha
            dual[:, same], coef[same] = _solve_with_features(features, Y[:, same], weights, alpha)
        return dual, coef * scale
    rows = np.flatnonzero(w > 1e-290 * alphas.max())
    if len(rows) < len(Y):
        X = X[rows][:, rows] if kernel.name == "precomputed" else X[rows]
    for alpha in set(alphas.tolist()) if len(rows) else ():
        part = np.ix_(rows, alphas == alpha)
        dual[part] = _solve_with_matrix(kernel, X, Y[part], w[rows], alpha)
    return dual, None


def predict_kernel_ridge(
    kernel: Kernel, design: Design, X: Any, dual: Floats, coef: Floats | None
) -> Floats:
    """The predictions (m x k) for the rows of a design."""
    slopes, terms = np.ascontiguousarray(dual.T) if coef is None else coef, _terms(kernel)
    if kernel.name == "precomputed" or (kernel.name == "linear" and coef is not None):
        return products.predict(design, slopes, 0.0)[0]
    T = as_rows(design, design.is_sparse, copy=False)
    m, width = design.n, slopes.shape[1]
    height = min(m, max(_BATCH // width, 384))
    out, buffer = np.empty((m, len(slopes))), empty_matrix(height if coef is None else 0, width)
    for top in range(0, m, height):
        rows = as_rows(as_design(T[top : top + height]), is_sparse(X), copy=False)
        if terms and coef is not None:
            basis = expand(as_design(rows), terms)
        else:
            basis = buffer[: rows.shape[0]]
            fill_kernel(basis, kernel, rows, X)
        out[top : top + height] = products.predict(as_design(basis), slopes, 0.0)[0]
    return out
