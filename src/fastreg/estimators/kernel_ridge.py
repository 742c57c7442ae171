"""Kernel ridge regression."""

from math import inf
from typing import Any, Self

import numpy as np

from fastreg._parameters import ParameterError, check_choice, check_number, check_penalties
from fastreg._types import Floats
from fastreg.estimators._base import Regressor
from fastreg.solvers._conversion import column_labels
from fastreg.solvers._curves.kernel_matrix import KERNELS, Kernel, as_rows
from fastreg.solvers._curves.kernel_ridge import fit_kernel_ridge, predict_kernel_ridge
from fastreg.solvers._input import locate_not_finite


def _check_precomputed(K: Any) -> None:
    if K.shape[0] != K.shape[1]:
        raise ValueError(
            f"A precomputed kernel must be a square matrix, but X has shape {K.shape}. Pass the "
            "kernel between every pair of training rows."
        )
    some = slice(None, None, max(K.shape[0] // 16, 1))
    if abs(K[some] - K[:, some].T).max() > 1e-3 * abs(K[some]).max():
        raise ValueError(
            "A precomputed kernel must be symmetric, but X is not. Put its rows and its columns in "
            "the same order."
        )


class KernelRidge(Regressor):
    """Minimise Σ wᵢ·(yᵢ - f(xᵢ))² + alpha·‖f‖², where f(x) = Σ dual_coef_[i]·k(x, xᵢ).

    There is no intercept.

    Parameters
    ----------
    alpha : the penalty, or one for each target.
    kernel : k(a, b) is a·b for "linear"; (gamma·a·b + coef0)^degree for "poly" or "polynomial";
        exp(-gamma·‖a - b‖²) for "rbf"; and exp(-gamma·‖a - b‖₁) for "laplacian". "sigmoid",
        "cosine", "chi2" and "additive_chi2" are scikit-learn's. With "precomputed", X holds the
        kernel between its rows and the training rows. A callable takes two rows.
    gamma : None means 1 / the number of columns, or 1 for "chi2".
    degree, coef0 : those of the polynomial kernel. The sigmoid has a coef0 too.
    kernel_params : a dict of keyword arguments for a callable kernel.

    Attributes
    ----------
    dual_coef_ : one for each training row, with a column per target if y had columns.
    X_fit_ : the training rows.
    """

    _several_targets = True

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params

    def _checked_kernel(self, p: int) -> Kernel:
        name = (
            self.kernel if callable(self.kernel) else check_choice("kernel", self.kernel, KERNELS)
        )
        gamma = (1 if name == "chi2" else 1 / p) if self.gamma is None else self.gamma
        options = {} if self.kernel_params is None else self.kernel_params
        if not isinstance(options, dict):
            raise ParameterError(f"kernel_params must be a dict or None, but it is {options!r}.")
        degree, coef0 = check_number("degree", self.degree), check_number("coef0", self.coef0, -inf)
        return Kernel(name, check_number("gamma", gamma), degree, coef0, dict(options))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve for the dual coefficients."""
        data = self._training_data(X, y, sample_weight)
        design, Y = data.design, data.y.reshape(data.design.n, -1)
        kernel = self._checked_kernel(design.p)
        alphas = check_penalties("alpha", self.alpha)
        if len(alphas) > 1:
            check_penalties("alpha", alphas, Y.shape[1], "target")
        data.require_finite()
        # Sparse rows that are a tenth full are quicker to compare as dense ones.
        sparse = design.is_sparse and 10 * design.source.nnz < design.n * design.p
        rows = as_rows(design, sparse, copy=kernel.name != "precomputed")
        if kernel.name == "precomputed":
            _check_precomputed(rows)
        alphas = np.broadcast_to(alphas, Y.shape[1])
        dual, self._coef = fit_kernel_ridge(kernel, rows, Y, data.weights, alphas)
        self.dual_coef_, self.X_fit_ = dual.reshape(data.y.shape), rows
        self._kernel: tuple[Any, ...] = tuple(kernel)
        self._record_columns(design.p, data.labels)
        return self

    def predict(self, X: Any) -> Floats:
        """f at each row of X, with a column per target if y had columns."""
        design = self._prediction_design(X)
        if error := locate_not_finite(design, column_labels(X)):
            raise error
        kernel, dual = Kernel(*self._kernel), self.dual_coef_.reshape(len(self.dual_coef_), -1)
        values = predict_kernel_ridge(kernel, design, self.X_fit_, dual, self._coef)
        return values[:, 0] if self.dual_coef_.ndim == 1 else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
