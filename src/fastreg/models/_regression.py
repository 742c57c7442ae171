"""Inference for a model with one linear predictor, from its weighted least-squares problem."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._parameters import check_choice
from fastreg._tables import Summary, Table
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.models._fit import critical_value
from fastreg.models._formula_fit import FormulaFit, ratio, sum_of_squares
from fastreg.models._robust import covariance_kind, sandwich
from fastreg.models.formula import NewData
from fastreg.models.formula.spelling import listing
from fastreg.solvers._input import Data, as_weights
from fastreg.solvers._linear.covariance import Root
from fastreg.solvers._linear.estimable import count_outside_span
from fastreg.solvers._linear.factorization import Factorization, factorize

if TYPE_CHECKING:
    from fastreg.models.diagnostics import Diagnostics

RESIDUAL_KINDS = ("response", "working", "pearson", "deviance", "standardized", "studentized")


class RegressionFit(FormulaFit):
    """A model whose mean is a function of one linear predictor. Aliased coefficients are NaN."""

    # The defaults here are for the identity link and a constant variance.
    _default_residuals = "response"

    @cached_property
    def _residuals(self) -> Floats:
        """The response less the fitted values."""
        return self._y - self._inverse_link(self._eta)

    @cached_property
    def _eta(self) -> Floats:
        return self._linear_predictor(self._design, self._frame.offset)

    @property
    def _working_weights(self) -> Floats | None:
        return self._weights

    @property
    def _working_residuals(self) -> Floats:
        return self._residuals

    @property
    def _pearson_residuals(self) -> Floats:
        weights = self._weights
        return self._residuals if weights is None else np.sqrt(weights) * self._residuals

    @property
    def _deviance_residuals(self) -> Floats:
        return self._pearson_residuals

    def _inverse_link(self, eta: Floats) -> Floats:
        return eta

    @cached_property
    def _factors(self) -> Factorization:
        return factorize(Data(self._design, self._y, self._weights), self._matrix.intercept)

    @cached_property
    def _bread(self) -> Root:
        """The root of the inverse of the information, at unit dispersion."""
        return self._factors.root()

    @property
    def _root(self) -> Root:
        """The root of the coefficients' covariance, at unit dispersion."""
        return self._bread

    @property
    def _model_df(self) -> float:
        return self.rank

    @property
    def _is_least_squares(self) -> bool:
        return True

    @property
    def _can_be_overdispersed(self) -> bool:
        return False

    @property
    def _is_exact(self) -> bool:
        """Whether the residuals are no more than the rounding of the response."""
        squares = sum_of_squares(self._counted(self._residuals), None)
        return squares <= 1e-30 * sum_of_squares(self._counted(self._y), None)

    def _scores(self) -> Floats:
        weights, residuals = self._working_weights, self._pearson_residuals
        return residuals if weights is None else np.sqrt(weights) * residuals

    def _cluster_correction(self) -> float:
        return ratio(self.nobs - 1, self.df_resid)

    def _store_coef(self, slopes: Floats, intercept: Any, aliased: Any = ()) -> None:
        lead = int(self._matrix.intercept)
        self.coef = np.empty(lead + len(slopes))
        self.coef[:lead], self.coef[lead:] = intercept, slopes
        for j in aliased:
            self.coef[lead + j] = np.nan
        self.rank = len(self.coef) - len(aliased)

    def _slopes_and_intercept(self) -> tuple[Floats, float]:
        coef = np.where(np.isnan(self.coef), 0, self.coef)
        return (coef[1:], coef[0]) if self._frame.formula.intercept else (coef, 0.0)

    def _linear_predictor(self, design: Design, offset: Floats | None) -> Floats:
        eta, _ = products.predict(design, *self._slopes_and_intercept())
        return eta if offset is None else eta + offset

    @cached_property
    def fitted(self) -> Floats:
        """The fitted mean of each row in `rows`."""
        return self._inverse_link(self._eta).copy()

    @property
    def linear_predictor(self) -> Floats:
        """`fitted` on the scale of the link."""
        return self._eta.copy()

    @property
    def se(self) -> Floats:
        """The classical standard errors of `coef`."""
        root = self._root.unshifted()
        se = np.sqrt(self.dispersion * np.einsum("jk,jk->j", root, root))
        return np.where(self._without_errors(), np.nan, se)

    def vcov(self, kind: str = "classical", *, cluster: Any = None, lags: Any = None) -> Floats:
        """Return the covariance matrix of `coef`.

        Parameters
        ----------
        kind : "classical"; "HC0" to "HC3", which allow unequal variances; "cluster", which allows
            correlation within groups; or "newey-west", which allows it between nearby rows.
        cluster : the name of the column that holds the groups, or a group for each row.
        lags : how many rows apart correlation may reach. The default is 4·(n / 100)^(2/9).
        """
        return self._covariance(covariance_kind(kind, cluster, lags), cluster, lags)[0]

    def _covariance(self, kind: str, cluster: Any, lags: Any) -> tuple[Floats, str]:
        if kind == "classical":
            root = self._root.unshifted()
            covariance, label = self.dispersion * (root @ root.T), ""
        else:
            covariance, label = sandwich(self, kind, cluster, lags)
        undefined = self._without_errors()
        covariance[undefined] = covariance[:, undefined] = np.nan
        return covariance, label

    def _errors(self, kind: str, cluster: Any, lags: Any) -> tuple[Floats, str]:
        """The standard errors, and their description unless they are classical."""
        if (kind := covariance_kind(kind, cluster, lags)) == "classical":
            return self.se, ""
        covariance, label = self._covariance(kind, cluster, lags)
        return np.sqrt(np.maximum(np.diagonal(covariance), 0)), label

    def confint(
        self, level: float = 0.95, *, kind: str = "classical", cluster: Any = None, lags: Any = None
    ) -> Floats:
        """Return a row (lower, upper) of coverage `level` per coefficient. See `vcov` for more."""
        return self._wald_intervals(self._errors(kind, cluster, lags)[0], level)

    def summary(self, kind: str = "classical", *, cluster: Any = None, lags: Any = None) -> Summary:
        """Return R's report of the fit, with the standard errors that `vcov` describes."""
        se, label = self._errors(kind, cluster, lags)
        notes = [f"The standard errors are {label}."] if label else []
        return Summary(
            self._heading(),
            self._residual_quantiles(),
            self._coefficient_table(se),
            "\n".join([*notes, *self._alias_notes(), *self._notes()]),
            self._closing_lines(robust=bool(label)),
        )

    def _notes(self) -> list[str]:
        return []

    @abstractmethod
    def _closing_lines(self, robust: bool) -> str: ...

    def _residual_quantiles(self) -> Table:
        ordered = np.sort(self._counted(self._deviance_residuals))
        columns = {}
        for quarter, heading in enumerate(("Min", "1Q", "Median", "3Q", "Max")):
            at, part = divmod(quarter * (len(ordered) - 1), 4)
            columns[heading] = [ordered[at] + part / 4 * (ordered[at + (part > 0)] - ordered[at])]
        weighted = "Residuals:" if self._weights is None else "Weighted residuals:"
        title = "Deviance residuals:" if self._default_residuals == "deviance" else weighted
        largest = max(-ordered[0], ordered[-1])
        decimals = {}
        if 1e-4 < largest < math.inf:
            decimals = dict.fromkeys(columns, max(3 - math.floor(math.log10(largest)), 0))
        return Table([""], columns, title=title, decimals=decimals)

    def residuals(self, kind: str | None = None) -> Floats:
        """Return a residual for each row in `rows`.

        `kind` is "response" (y - fitted), "working" (on the scale of the link), "pearson",
        "deviance", "standardized" (R's `rstandard`) or "studentized" (R's `rstudent`). The
        default is R's: "deviance" for a GLM, and otherwise "response".
        """
        kind = self._default_residuals if kind is None else kind
        match check_choice("kind", kind, RESIDUAL_KINDS):
            case "standardized" | "studentized":
                return self._scaled_residuals(leave_out=kind == "studentized")
            case "response":
                return self._residuals.copy()
        return getattr(self, f"_{kind}_residuals").copy()

    def _scaled_residuals(self, leave_out: bool) -> Floats:
        residuals, h = self._deviance_residuals, self._leverage
        rest = np.where(h < 1, 1 - h, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            if not leave_out:
                return residuals / np.sqrt(self.dispersion * rest)
            squares = residuals**2 + h * self._pearson_residuals**2 / rest
            if math.isfinite(self._wald_df):
                others = np.maximum(self.deviance - residuals**2 / rest, 0)
                squares *= (self.df_resid - 1 or np.nan) / others
            return np.copysign(np.sqrt(squares), residuals)

    @cached_property
    def _leverage(self) -> Floats:
        h = self._bread.variances(self._design)
        if (weights := self._working_weights) is not None:
            h *= weights
        h[h > 1 - 1e-11] = 1
        return h

    @property
    def leverage(self) -> Floats:
        """The diagonal of the hat matrix: R's `hatvalues`."""
        return self._leverage.copy()

    @property
    def cooks_distance(self) -> Floats:
        """How far leaving out each row moves the fit. NaN where the leverage is 1."""
        h = np.where(self._leverage < 1, self._leverage, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self._pearson_residuals / (1 - h)) ** 2 * h / (self.dispersion * self._model_df)

    def diagnostics(self, level: float = 0.05) -> "Diagnostics":
        """Check the model's assumptions, and say which fail at p-values below `level`."""
        from fastreg.models.diagnostics import diagnose

        return diagnose(self, level)

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        type: str = "response",
        offset: Any = None,
        weights: Any = None,
    ) -> Floats:
        """Return the mean for each row of `new`, and NaN for rows with missing values.

        Parameters
        ----------
        new : a table, or X if the model was fitted to X. The default is the fitted rows.
        interval : with "confidence" (for the mean) or "prediction" (for a new response), the
            result has the columns fit, lower and upper.
        level : the coverage of the intervals.
        type : "response", or "link" for the linear predictor.
        offset : the offset of the new rows, if the fit's was given as an array.
        weights : for prediction intervals, the weight of each new row.
        """
        check_choice("interval", interval, (None, "confidence", "prediction"))
        check_choice("type", type, ("response", "link"))
        rows = self._new_rows(new, offset)
        if not rows.matrix.n_rows:
            return rows.restore(np.empty((0, 3) if interval else 0))
        design = self._design if new is None else rows.matrix.design()
        if new is not None:
            self._warn_of_undetermined(design)
        eta = self._linear_predictor(design, rows.offset)
        if interval:
            variances = self._root.variances(design)
            if interval == "prediction":
                variances += self._noise(rows, weights, is_new=new is not None)
            reach = critical_value(level, self._wald_df) * np.sqrt(self.dispersion * variances)
            eta = np.column_stack([eta, eta - reach, eta + reach])
        if type == "link":
            return rows.restore(eta)
        return rows.restore(self._mean_intervals(eta) if interval else self._inverse_link(eta))

    def _mean_intervals(self, eta: Floats) -> Floats:
        return eta

    def _noise(self, rows: NewData, weights: Any, is_new: bool) -> Any:
        """The variance of each row's response, at unit dispersion."""
        if weights is not None:
            weights = as_weights(weights, rows.n_given, "weights")
            weights = weights if rows.kept is None else weights[rows.kept]
        elif not is_new:
            weights = self._weights
        elif self._weights is not None:
            warn("The fit is weighted, and the new rows are taken to weigh 1. Pass weights=.")
        with np.errstate(divide="ignore"):
            return 1 if weights is None else 1 / weights

    def _warn_of_undetermined(self, design: Design) -> None:
        if self.rank < len(self.coef) and (count := count_outside_span(self._factors, design)):
            warn(
                f"The data does not determine the predictions for {count} row(s): they break the "
                f"relation that makes {listing(self.aliased, 4)} aliased, and take it as zero."
            )
