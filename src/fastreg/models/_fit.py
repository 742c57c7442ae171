"""What every fitted model has: a coefficient table, Wald intervals, AIC, and a saved form."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastreg._saving import Saved
from fastreg._tables import Summary, Table, coefficient_table


def critical_value(level: float, df: float = math.inf) -> float:
    """Return q with P(|T| <= q) = `level`, for Student's T on `df` degrees (normal if infinite)."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}.")
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail))


def two_sided_pvalues(statistic: NDArray[np.float64], df: float) -> NDArray[np.float64]:
    """Return P(|T| > |statistic|), for Student's T on `df` degrees (normal if infinite)."""
    below = -np.abs(statistic)
    return 2 * (special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))


class Fit(Saved, ABC):
    """A fitted model.

    Attributes
    ----------
    names : the coefficients' names, in the order of `coef`, `se`, `statistic` and `pvalues`.
    coef : the estimates.
    loglik : the maximised log-likelihood.
    n_params : how many parameters were estimated, a dispersion included, as AIC counts them.
    nobs : the number of observations, or None if it is unknown.
    converged : whether the optimum was reached.
    """

    # A subclass sets the attributes below and defines `vcov` and `summary`. Its instance
    # attributes must be plain data, or be listed in `_unsaved`.
    names: list[str]
    coef: NDArray[np.float64]
    loglik: float
    n_params: int
    nobs: int | None
    converged: bool

    #: Degrees of freedom of coef / se; infinite where it is referred to the normal distribution.
    _wald_df: float = math.inf
    #: Attributes that a pickle leaves out. They are None after loading.
    _unsaved: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def vcov(self) -> NDArray[np.float64]:
        """Return the covariance matrix of `coef`."""

    @abstractmethod
    def summary(self) -> Summary:
        """Return a report of the fit, which prints as text and shows as HTML in a notebook."""

    @property
    def se(self) -> NDArray[np.float64]:
        """The standard errors of `coef`."""
        return np.sqrt(np.diag(self.vcov()))

    @property
    def statistic(self) -> NDArray[np.float64]:
        """Each coefficient over its standard error."""
        return _ratio(self.coef, self.se)

    @property
    def pvalues(self) -> NDArray[np.float64]:
        """The two-sided p-value of each coefficient against zero."""
        return two_sided_pvalues(self.statistic, self._wald_df)

    @property
    def aic(self) -> float:
        """-2 loglik + 2 n_params."""
        return -2 * self.loglik + 2 * self.n_params

    @property
    def bic(self) -> float:
        """-2 loglik + log(nobs) n_params; NaN if `nobs` is unknown."""
        return -2 * self.loglik + math.log(self._sample_size) * self.n_params

    @property
    def _sample_size(self) -> float:
        return self.nobs or math.nan

    def confint(self, level: float = 0.95) -> NDArray[np.float64]:
        """Return Wald intervals of coverage `level`: a row (lower, upper) per coefficient."""
        return self._wald_intervals(self.se, level)

    def to_frame(self) -> Any:
        """Return `coef`, `se`, `statistic` and `pvalue` as a pandas DataFrame indexed by name."""
        columns = {
            "coef": self.coef,
            "se": self.se,
            "statistic": self.statistic,
            "pvalue": self.pvalues,
        }
        return Table(self.names, columns).to_frame()

    def _wald_intervals(self, se: NDArray[np.float64], level: float) -> NDArray[np.float64]:
        half_width = critical_value(level, self._wald_df) * se
        return np.column_stack([self.coef - half_width, self.coef + half_width])

    def _coefficient_table(self, se: NDArray[np.float64]) -> Table:
        statistic = _ratio(self.coef, se)
        pvalues = two_sided_pvalues(statistic, self._wald_df)
        letter = "z" if math.isinf(self._wald_df) else "t"
        return coefficient_table(self.names, self.coef, se, statistic, pvalues, letter)

    def _check_same_data(self, other: "Fit") -> None:
        """Raise ValueError if the likelihoods cannot be compared. Subclasses add what they know."""
        if None not in (self.nobs, other.nobs) and self.nobs != other.nobs:
            raise ValueError(
                f"The models were fitted to different rows ({self.nobs} and {other.nobs} "
                "observations), so their likelihoods cannot be compared. Fit both to the same "
                "rows, dropping first those with a missing value in any column that either uses."
            )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | dict.fromkeys(self._unsaved)


def _ratio(coef: NDArray[np.float64], se: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has zero errors
        return coef / se
