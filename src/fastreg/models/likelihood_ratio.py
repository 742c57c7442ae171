"""The likelihood-ratio test."""

import math
from dataclasses import dataclass

from scipy import special

from fastreg._tables import Table
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.models._fit import Fit


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest:
    """The result of `lrtest`.

    Attributes
    ----------
    statistic, df, pvalue : the chi-squared test.
    loglik, n_params : those of the smaller model, then of the larger.
    """

    __module__ = "fastreg.models"

    statistic: float
    df: int
    pvalue: float
    loglik: tuple[float, float]
    n_params: tuple[int, int]

    def _table(self) -> Table:
        columns = {
            "Parameters": self.n_params,
            "LogLik": self.loglik,
            "Df": (math.nan, self.df),
            "Chisq": (math.nan, self.statistic),
            "Pr(>Chisq)": (math.nan, self.pvalue),
        }
        title = "Likelihood-ratio test"
        rows = ["smaller", "larger"]
        return Table(rows, columns, title=title, pvalues="Pr(>Chisq)", missing="", digits=5)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()


def lrtest(small: Fit, large: Fit) -> LikelihoodRatioTest:
    """Test a model against a larger one that contains it.

    The statistic 2 (large.loglik - small.loglik) is referred to the chi-squared distribution whose
    degrees of freedom are the difference in the number of parameters.

    Parameters
    ----------
    small, large : two nested fits to the same data, in either order.
    """
    for name, fit in (("small", small), ("large", large)):
        if not isinstance(fit, Fit):
            raise TypeError(
                f"{name} must be a fitted model, such as the result of lm, glm or mle, "
                f"but is a {type(fit).__name__}."
            )
        if not math.isfinite(fit.loglik):
            raise ValueError(
                f"{name} has no finite log-likelihood, as with a quasi-likelihood or an exact fit, "
                "so there is no likelihood ratio. For quasi-likelihoods, use anova's F test."
            )
        if not fit.converged:
            warn(f"{name} did not converge, so the test is unreliable.", ConvergenceWarning)
    small._check_same_data(large)
    large._check_same_data(small)
    if small.n_params > large.n_params:
        small, large = large, small
    df = large.n_params - small.n_params
    if df == 0:
        raise ValueError(
            f"Both models have {small.n_params} parameters, so neither is nested in the other. "
            "Compare their AIC instead."
        )
    statistic = 2 * (large.loglik - small.loglik)
    if statistic < -1e-6 - 1e-10 * abs(small.loglik):
        raise ValueError(
            f"The larger model fits worse (log-likelihood {large.loglik:.7g} against "
            f"{small.loglik:.7g}), so it does not contain the smaller one or is not at its "
            "maximum. Compare models that are not nested by their AIC."
        )
    statistic = max(float(statistic), 0.0)
    pvalue = float(special.chdtrc(df, statistic))
    loglik = float(small.loglik), float(large.loglik)
    return LikelihoodRatioTest(statistic, df, pvalue, loglik, (small.n_params, large.n_params))
