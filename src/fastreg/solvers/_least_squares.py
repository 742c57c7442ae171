"""Least squares and ridge: the public solvers, and the choice of method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._kernels.least_squares import least_squares
from fastreg._kernels.threads import NotFiniteError
from fastreg._parameters import check_flag
from fastreg._types import Floats
from fastreg.solvers._input import Data
from fastreg.solvers._result import LinearFit


@dataclass(slots=True, eq=False)
class LeastSquaresFit(LinearFit):
    aliased: tuple[int, ...] | None = ()


def ols(X: Any, y: Any, *, fit_intercept: bool = True, sample_weight: Any = None) -> LinearFit:
    return fit_tall(
        Data(X, y, sample_weight, True), None, check_flag("fit_intercept", fit_intercept)
    )


def fit_tall(data: Data, penalty: Floats | None, fit_intercept: bool) -> LeastSquaresFit:
    try:
        coef, intercept, null_vectors, _ = least_squares(
            data.design, data.y, data.weights, penalty, fit_intercept
        )
    except NotFiniteError:
        raise data.not_finite() from None
    if not null_vectors:
        return LeastSquaresFit(coef, intercept)
    from fastreg.solvers._minimum_norm import shorten

    intercept = np.array(intercept)
    shorten(np.atleast_2d(coef), np.atleast_1d(intercept), null_vectors, None)
    return LeastSquaresFit(
        coef, intercept[()], True, 1, tuple(int(c[-1]) for c, _, _ in null_vectors)
    )
