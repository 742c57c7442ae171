"""Kernel ridge regression: (K + alpha·W⁻¹)·dual = y.

A linear or polynomial kernel is the product of finitely many features, and the fit is their ridge
regression. That is faster if they are few, and keeps the digits that forming K loses to offsets.
"""

from collections import Counter
from math import factorial, prod
from typing import Any

import numpy as np
from scipy import linalg

from fastreg._kernels import products
from fastreg._kernels.curves import pairwise
from fastreg._kernels.design import Design
from fastreg._kernels.threads import serial_blas
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.solvers._conversion import as_design, is_sparse
from fastreg.solvers._curves.kernel_matrix import Kernel, as_rows, empty_matrix, fill_kernel
from fastreg.solvers._curves.polynomial import Terms, expand
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge

_EPSILON = float(np.finfo(float).eps)
_ACCURATE_PIVOT = 1e-5  # a smaller one loses enough digits for features to be worth their cost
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


def _fit_features(
    kernel: Kernel, terms: Terms, X: Any, Y: Floats, weights: Floats | None, alphas: Floats
) -> tuple[Floats, Floats]:
    features, scale = _features(kernel, terms, X)
    design, w = as_design(features), 1.0 if weights is None else weights[:, None]
    dual, coef = np.empty(Y.shape), np.empty((len(alphas), design.p))
    for alpha in set(alphas.tolist()):
        same = alphas == alpha
        data = Data(design, Y[:, same], weights, several_targets=True)
        coef[same] = slopes = fit_ridge(data, alpha, fit_intercept=False).coef
        residuals = w * (data.y - products.predict(design, slopes, 0.0)[0])
        interpolates = design.p >= design.n and abs(residuals).max() < 1e-8 * abs(w * Y).max()
        if alpha and (design.is_sparse or not interpolates):
            dual[:, same] = residuals / alpha
        else:  # the residuals say too little, but featuresᵀ·dual = coef
            rows = np.sqrt(w) * design.toarray()
            unit = abs(rows).max(axis=0).clip(1e-300)
            dual[:, same] = np.sqrt(w) * linalg.lstsq((rows / unit).T, (slopes / unit).T)[0]
    return dual, coef * scale


def _penalised_matrix(kernel: Kernel, X: Any, penalties: Floats, copies: int) -> Floats:
    n = len(penalties)
    what = f"The kernel matrix of {n:,} × {n:,} values"
    require_memory(8.0 * copies * n * n, what, "Fit a sample of the rows.")
    K = empty_matrix(n, n)
    fill_kernel(K, kernel, X, X, lower=True)
    np.fill_diagonal(K, K.diagonal() + penalties)
    return K


def _solve(kernel: Kernel, X: Any, Y: Floats, penalties: Floats, floor: float) -> Floats | None:
    """The dual coefficients, unless a pivot is under `floor` times its diagonal entry."""
    K, dual = _penalised_matrix(kernel, X, penalties, copies=1), Y.T.copy()
    with serial_blas(len(K) > 128):
        return dual.T if pairwise.solve(K, dual, floor * K.diagonal()) else None


def _solve_singular(kernel: Kernel, X: Any, Y: Floats, weights: Floats, alpha: float) -> Floats:
    """The shortest solution of the weighted least-squares problem. K may be indefinite."""
    K, root = np.tril(_penalised_matrix(kernel, X, alpha / weights, 4)), np.sqrt(weights)[:, None]
    K *= root * root.T
    values, vectors = linalg.eigh(K, overwrite_a=True, driver="evd")
    resolved = np.abs(values) > len(K) * _EPSILON * np.abs(values).max()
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
    w = np.ones(len(Y)) if weights is None else weights
    rows = np.flatnonzero(w > 1e-290 * alphas.max())
    n, terms, counted = len(rows), _terms(kernel), X
    if terms:
        width = terms.width(X.shape[1])
        if width <= n // 2:
            return _fit_features(kernel, terms, X, Y, weights, alphas)
        affordable = kernel.name == "linear" or width <= _AFFORDABLE_FEATURES
        if width > n and not (affordable and alphas.min() > 0):
            terms = None
    if n < len(Y):
        counted = X[rows][:, rows] if kernel.name == "precomputed" else X[rows]
    dual, floor = np.zeros(Y.shape), _ACCURATE_PIVOT if terms else 8 * n**0.5 * _EPSILON
    for alpha in set(alphas.tolist()) if n else ():
        part = np.ix_(rows, alphas == alpha)
        solution = _solve(kernel, counted, Y[part], alpha / w[rows], floor)
        if solution is None:
            if terms:
                return _fit_features(kernel, terms, X, Y, weights, alphas)
            solution = _solve_singular(kernel, counted, Y[part], w[rows], alpha)
        dual[part] = solution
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
