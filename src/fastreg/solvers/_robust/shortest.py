"""The choice among the coefficients that collinear columns leave equally good."""

from fastreg._kernels import products
from fastreg._types import Floats
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge


def shortest_equivalent(
    data: Data, coef: Floats, intercept: float, fit_intercept: bool
) -> tuple[Floats, float]:
    """The shortest coef, with its intercept, that predicts the same for the rows that count."""
    fitted, _ = products.predict(data.design, coef, intercept)
    fit = fit_ridge(data.with_y(fitted), 0.0, fit_intercept)
    # The rounding of `fitted` can give a column in tiny units a large coefficient.
    if fit.rank == data.design.p or fit.coef @ fit.coef >= coef @ coef:
        return coef, intercept
    return fit.coef, fit.intercept
