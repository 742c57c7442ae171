"""The statistics behind `diagnostics`. A test returns (statistic, p-value), or else UNTESTED."""

import math
from typing import Any

import numpy as np
from scipy import integrate, special, stats

from fastreg._types import Floats
from fastreg.models._formula_fit import ratio
from fastreg.models._regression import RegressionFit
from fastreg.solvers._conversion import block_design
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import factorize

UNTESTED = math.nan, math.nan
MOST_SHAPIRO_ROWS = 5000
_MOST_EXACT_ROWS = 99  # for the Durbin-Watson distribution


def reset(fit: RegressionFit) -> tuple[float, float]:
    """Ramsey's test: do the square and the cube of the linear predictor improve the fit?

    For a GLM this is the score test, which needs no further fit.
    """
    matrix = fit._matrix
    eta = fit._linear_predictor(fit._design, None)
    eta -= fit._counted(eta).mean() * matrix.intercept
    if not (size := np.abs(eta).max()) or fit.rank == matrix.intercept:
        return UNTESTED
    eta /= size
    design = block_design([*matrix.blocks, eta**2, eta**3], matrix.n_rows)
    data = Data(design, fit._working_residuals, fit._working_weights)
    factors = factorize(data, matrix.intercept)
    df, gain = np.count_nonzero(np.diagonal(factors.R)[-2:]), np.sum(factors.projection[-2:] ** 2)
    if df <= 0 or fit.df_resid <= df:
        return UNTESTED
    if math.isinf(fit._wald_df):
        return gain, special.chdtrc(df, gain)
    left = fit.dispersion * fit.df_resid - gain
    statistic = gain / df / max(left / (fit.df_resid - df), 1e-300)
    return statistic, special.fdtrc(df, fit.df_resid - df, statistic)


def variance_inflation(fit: RegressionFit) -> dict[str, tuple[float, int]]:
    """Each term's generalised VIF (Fox and Monette, 1992) and its degrees of freedom."""
    lead = int(fit._matrix.intercept)
    factors = factorize(Data(fit._design, fit._y, fit._working_weights), bool(lead))
    R, root = factors.centred()[0], factors.root().A[lead:]
    result = {}
    for label, group in zip(fit.terms, fit._matrix.term_columns(), strict=True):
        free = np.diagonal(R)[group] != 0
        if not free.any():
            result[label] = math.inf, 1
            continue
        parts = R[:, group][:, free], root[group][free].T
        diagonals = [np.diagonal(np.linalg.qr(part, "r")) for part in parts]
        with np.errstate(over="ignore"):
            vif = float(np.exp(2 * np.log(np.abs(diagonals)).sum()))
        result[label] = vif, int(free.sum())
    return result


def durbin_watson(fit: RegressionFit) -> tuple[float, float]:
    """The two-sided test: exact for few rows, and otherwise normal with the exact moments."""
    residuals, n, df = fit._counted(fit._pearson_residuals), fit.nobs, fit.df_resid
    if df < 2:
        return UNTESTED
    statistic = np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2)
    basis = fit._bread.whitened(fit._design, np.sqrt(fit._weights_or_ones())).combined(fit._counted)
    if n <= _MOST_EXACT_ROWS:
        U = basis.toarray()
        values = np.linalg.svd(np.diff(np.eye(n) - U @ U.T, axis=0), compute_uv=False) ** 2
        below = _chance_of_negative(np.append(values, 0)[:df] - statistic)
    else:
        # With D the differences of the rows, the statistic is eᵀDᵀDe / eᵀe.
        once = basis.combined(_differences)
        first, ends = once.gram(), once.combined(lambda part: part[[0, -1]]).gram()
        second = np.trace(once.combined(_differences).gram() + ends)
        trace = 2 * (n - 1) - np.trace(first)
        trace_of_square = 2 * (3 * n - 4) - 2 * second + np.sum(first**2)
        variance = 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))
        below = special.ndtr(-abs(statistic - trace / df) / math.sqrt(variance))
    return statistic, 2 * min(below, 1 - below)


def _differences(rows: Any) -> Any:
    return rows[1:] - rows[:-1]


def _chance_of_negative(weights: Floats) -> float:
    """P(Σ weights·χ²₁ < 0), by Imhof's (1961) integral."""

    def integrand(u: float) -> float:
        angle, log_size = np.arctan(weights * u).sum() / 2, np.log1p((weights * u) ** 2).sum() / 4
        return math.sin(angle) * math.exp(-log_size) / u

    area = integrate.quad(integrand, 0, np.inf, epsabs=1e-13, epsrel=1e-12, full_output=True)[0]
    return min(max(0.5 - area / math.pi, 0), 1)


def breusch_pagan(fit: RegressionFit) -> tuple[float, float]:
    """Koenker's form: n·R² of the squared residuals on the columns."""
    squares = fit._pearson_residuals**2 / fit.dispersion
    counted = None if fit.nobs == len(squares) else np.sign(fit._weights_or_ones())
    factors = factorize(Data(fit._design, squares, counted), True)
    if not (df := fit._design.p - len(factors.aliased)):
        return UNTESTED
    statistic = ratio(np.sum(factors.projection[1:] ** 2), np.var(fit._counted(squares)))
    return statistic, special.chdtrc(df, statistic)


def normality(fit: RegressionFit) -> tuple[float, float]:
    """Shapiro and Wilk's test; Jarque and Bera's for more rows than that one allows."""
    if fit.df_resid < 3:
        return UNTESTED
    test = stats.shapiro if fit.nobs <= MOST_SHAPIRO_ROWS else stats.jarque_bera
    return tuple(test(fit._counted(fit._pearson_residuals) / math.sqrt(fit.dispersion)))


def overdispersion(fit: RegressionFit) -> tuple[float, float]:
    """Pearson's statistic over its degrees of freedom, which is near 1 if the variance is right."""
    pearson = np.sum(fit._pearson_residuals**2)
    return ratio(pearson, fit.df_resid), special.chdtrc(fit.df_resid, pearson)
