"""Generalised linear models: R's `glm`."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._types import Floats
from fastreg.models._fit import critical_value
from fastreg.models._formula_fit import gaussian_loglik, gaussian_misfit, ratio, sum_of_squares
from fastreg.models._likelihood_fit import LikelihoodFit
from fastreg.models._regression import RegressionFit
from fastreg.models._responses import (
    FAMILIES,
    Observed,
    family_and_link,
    observed,
    warn_of_doubtful_binomial,
)
from fastreg.models.formula import ModelFrame, ModelMatrix, NewData, model_frame
from fastreg.solvers._glm.families import Family, as_family
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data
from fastreg.solvers._linear.covariance import Root
from fastreg.solvers._result import LinearFit


def glm(
    formula: Any,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
    *,
    power: float | None = None,
    theta: float | None = None,
) -> "GeneralizedLinearModel":
    """Fit link(E y) = offset + Xb by maximum likelihood, which is to minimise the deviance.

    Rows with missing values are dropped. A column that depends on earlier ones gets a NaN
    coefficient.

    Parameters
    ----------
    formula : R's formula, such as "am ~ hp + wt"; or X, to which an intercept is added. A binomial
        response is 0 and 1, a proportion, `cbind(successes, failures)`, or a factor, text or
        boolean whose second level is the success.
    data : a pandas, polars or Arrow table, or a dict of columns; or y, after X.
    family : "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian", "quasibinomial",
        "quasipoisson", "negative_binomial" or "tweedie"; or R's "binomial(link = 'probit')".
    link : "identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "inverse_square"
        or "sqrt". The default is R's: the canonical link, but the log for the last two families.
    weights : each row's prior weight, as an array or a column's name; for a proportion, its trials.
    offset : a known part of the linear predictor, as an array or a column's name.
    power : that of the Tweedie variance, μ^power.
    theta : the negative binomial's, whose variance is μ + μ² / theta. If None, it is estimated.
    """
    family, link = family_and_link(family, link)
    frame = model_frame(formula, data, weights, offset)
    return GeneralizedLinearModel(frame, family, link, power, theta)


class GeneralizedLinearModel(LikelihoodFit, RegressionFit):
    """The result of `glm`. It has its `family`, `link`, `power`, `theta` and `theta_se`."""

    _default_residuals = "deviance"

    def __init__(
        self,
        frame: ModelFrame,
        family: str,
        link: str,
        power: float | None,
        theta: float | None,
        earlier: "GeneralizedLinearModel | None" = None,
    ) -> None:
        self.family, self.link, self.power, self.theta = family, link, power, theta
        self._distribution, _, self._has_dispersion = FAMILIES[family]
        self._fits_theta = family == "negative_binomial" and theta is None
        super().__init__(frame)
        self._check_response(quietly=earlier is not None)
        fit = self._maximise(earlier._start(self._matrix) if earlier else None)
        self._store_coef(fit.coef, fit.intercept, fit.aliased)
        self._fitted_eta, self._inverse_root = fit.eta, self._rows_of_root(fit)
        self.theta, self.theta_se = fit.family.theta, fit.theta_se
        self.n_params = self.rank + (self._has_dispersion and not self._is_quasi) + self._fits_theta

    def _check_response(self, quietly: bool) -> None:
        family = self._family
        try:
            family.check_response(self._y, self._weights, self._matrix.intercept)
        except ValueError as error:
            dropped = " Rows are counted without those dropped." if self.n_dropped else ""
            raise ValueError(f"Cannot use {self.response_name} as y. {error}{dropped}") from None
        if self._distribution == "binomial" and not quietly:
            warn_of_doubtful_binomial(self._frame, self._observed, self._is_quasi)

    @property
    def _family(self) -> Family:
        return as_family(self._distribution, self.link, self.power, self.theta)

    @property
    def _is_quasi(self) -> bool:
        return self.family != self._distribution

    @property
    def _title(self) -> str:  # type: ignore[override]
        return f"Generalised linear model, {self._kind} with {self.link} link"

    @property
    def _kind(self) -> str:
        given = self.power if self._fits_theta or self.theta is None else self.theta
        return self.family if given is None else f"{self.family}({given:g})"

    @cached_property
    def _observed(self) -> Observed:
        return observed(self._frame, self._distribution == "binomial")

    @property
    def _y(self) -> Floats:
        return self._observed.y

    @property
    def _weights(self) -> Floats | None:
        return self._observed.weights

    def _problem(self, design: Design) -> GlmProblem:
        data = Data(design, self._y, self._weights)
        return GlmProblem(data, self._family, self._frame.formula.intercept, self._frame.offset)

    def _start(self, matrix: ModelMatrix) -> LinearFit | None:
        slopes, intercept = self._slopes_and_intercept()
        known = dict(zip(self._matrix.names, slopes.tolist(), strict=True))
        if not (self.converged and known.keys() <= set(matrix.names)):
            return None
        return LinearFit(np.array([known.get(name, 0.0) for name in matrix.names]), intercept)

    def _refit(self, frame: ModelFrame) -> Self:
        theta = None if self._fits_theta else self.theta
        return type(self)(frame, self.family, self.link, self.power, theta, self)

    def _misfit(self, deviance: Any) -> Any:
        if self.family == "gaussian":
            return gaussian_misfit(deviance, self.nobs)
        return super()._misfit(deviance)

    def _criterion(self, k: float) -> float:
        return super()._criterion(k) - 2 * self._fits_theta

    @property
    def _comparable_deviance(self) -> float:
        return -2 * self.loglik if self._fits_theta else self.deviance

    @property
    def _eta(self) -> Floats:
        return self._fitted_eta

    @cached_property
    def _bread(self) -> Root:
        return Root(self._inverse_root, np.zeros(len(self.coef) - self._frame.formula.intercept))

    def _inverse_link(self, eta: Floats) -> Floats:
        return self._family.mean(eta)

    def _weighed(self, values: Floats) -> Floats:
        """The values times the weights. A row of weight zero may have no valid mean."""
        weights = self._weights
        return values if weights is None else weights * np.where(weights > 0, values, 0)

    @cached_property
    def _working_weights(self) -> Floats:
        return self._weighed(self._family.fisher_weight(self._eta))

    @property
    def _working_residuals(self) -> Floats:
        slope = self._family.slope(self._eta)
        return self._residuals / np.where(slope == 0, np.inf, slope)

    @cached_property
    def _pearson_residuals(self) -> Floats:
        variance = self._family.variance(self._inverse_link(self._eta))
        precision = self._weighed(1 / np.where(variance > 0, variance, np.inf))
        return np.where(precision > 0, self._residuals, 0) * np.sqrt(precision)

    @property
    def _deviance_residuals(self) -> Floats:
        squares = self._weighed(self._family.deviance(self._y, self._eta))
        return np.copysign(np.sqrt(np.abs(squares)), self._residuals)

    def _scores(self) -> Floats:
        return self._working_weights * self._working_residuals

    def _cluster_correction(self) -> float:
        return 1.0

    @property
    def _wald_df(self) -> float:  # type: ignore[override]
        return self.df_resid if self._has_dispersion else math.inf

    @property
    def _is_least_squares(self) -> bool:
        return self.family == "gaussian" and self.link == "identity"

    @property
    def _can_be_overdispersed(self) -> bool:
        return self.family == "poisson" or (self.family == "binomial" and not self._is_binary)

    @property
    def _is_binary(self) -> bool:
        return self._distribution == "binomial" and not (self._y * (1 - self._y)).any()

    @property
    def dispersion(self) -> float:  # type: ignore[override]
        """Pearson's estimate; 1 for the binomial, Poisson and negative binomial families."""
        if not self._has_dispersion:
            return 1.0
        return ratio(sum_of_squares(self._pearson_residuals, None), self.df_resid)

    @cached_property
    def loglik(self) -> float:  # type: ignore[override]
        """The log-likelihood, as R defines it for the family. A quasi family has none."""
        y, weights, trials = self._observed
        if self._is_quasi:
            return math.nan
        if self.family == "gaussian":
            return gaussian_loglik(self.deviance, self.nobs, weights)
        if self._is_binary:
            return -self.deviance / 2
        if self.family == "binomial":
            trials = self._weights_or_ones() if trials is None else trials
            terms = self._family.log_likelihood(y, self._eta, 1.0, trials)
            return float(self._weighed(terms / np.where(trials > 0, trials, 1)).sum())
        dispersion = self.deviance / self._weights_or_ones().sum() if self._has_dispersion else 1
        if dispersion <= 0:
            return math.inf
        return float(self._weighed(self._family.log_likelihood(y, self._eta, dispersion)).sum())

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the model with only the intercept and the offset."""
        family, offset, n = self._family, self._frame.offset, self._frame.n_rows
        if not self._matrix.intercept:
            eta = np.zeros(n) if offset is None else offset
        elif offset is None:
            mean = self._weighed(self._y).sum() / self._weights_or_ones().sum()
            eta = np.full(n, family.predictor([mean])[0])
        else:
            return self._deviance_with(self._matrix.of_terms(()))[0]
        return float(self._weighed(family.deviance(self._y, eta)).sum())

    @property
    def df_null(self) -> int:
        """The degrees of freedom of `null_deviance`."""
        return self.nobs - self._frame.formula.intercept

    def _notes(self) -> list[str]:
        notes, levels = self._convergence_notes(), self.response_levels
        if levels and self._distribution == "binomial":
            event = f"is {levels[1]!r}" if len(levels) == 2 else f"is not {levels[0]!r}"
            notes.append(f"The model is for the probability that {self.response_name} {event}.")
        return notes

    def _closing_lines(self, robust: bool) -> str:
        source = "estimated" if self._has_dispersion else "fixed"
        lines = [f"Dispersion: {self.dispersion:.6g} ({source})"]
        if self._fits_theta:
            lines.append(f"Theta: {self.theta:.5g},  standard error: {self.theta_se:.4g}")
        lines += [
            f"    Null deviance: {self.null_deviance:.7g} on {self.df_null} degrees of freedom",
            f"Residual deviance: {self.deviance:.7g} on {self.df_resid} degrees of freedom",
            f"AIC: {'none' if math.isnan(self.aic) else format(self.aic, '.7g')}",
            f"Iterations: {self.n_iter}",
        ]
        return "\n".join(lines)

    def _mean_intervals(self, eta: Floats) -> Floats:
        family = self._family
        if family.is_bounded and family.has_units:  # the part beyond η = 0 has no mean
            eta[:, 1] = np.where(eta[:, 0] > 0, np.maximum(eta[:, 1], 0), eta[:, 1])
        means = family.mean(eta)
        means[:, 1:].sort(axis=1)
        if self._distribution == "binomial":
            means[:, 2] = np.minimum(means[:, 2], np.maximum(means[:, 0], 1))
        return means

    def _noise(self, rows: NewData, weights: Any, is_new: bool) -> Any:
        if not self._is_least_squares:
            raise ValueError(
                "Prediction intervals need the gaussian family with the identity link. "
                'For the mean, use interval="confidence".'
            )
        return super()._noise(rows, weights, is_new)

    def confint(
        self,
        level: float = 0.95,
        method: str | None = None,
        *,
        kind: str = "classical",
        cluster: Any = None,
        lags: Any = None,
    ) -> Floats:
        """Return a row (lower, upper) of coverage `level` per coefficient.

        `method` is "profile", as R's `confint`, or "wald", as its `confint.default`. Profiles refit
        the model about ten times per coefficient. They are the default, unless the other
        arguments, which `vcov` describes, ask for robust errors.
        """
        se, robust = self._errors(kind, cluster, lags)
        if method not in (None, "wald", "profile") or (robust and method == "profile"):
            raise ValueError(
                f'method must be "wald" or, with classical errors, "profile", but is {method!r}.'
            )
        if robust or method == "wald":
            return self.coef[:, None] + np.outer(se, [-1, 1]) * critical_value(level)
        return self._profile_intervals(se, level)

    def _profile_intervals(self, se: Floats, level: float) -> Floats:
        from fastreg.models._profile import profile_intervals

        if not self.dispersion > 0:
            return self._wald_intervals(se, level)
        lead, problem = int(self._matrix.intercept), self._problem(self._design)
        coef, covariance = np.nan_to_num(self.coef), self._inverse_root @ self._inverse_root.T

        def profile(j: int, value: float) -> float:
            unit = np.arange(len(coef)) == j
            column = products.predict(self._design, unit[lead:], float(j < lead))[0]
            offset = value * column + (0 if problem.offset is None else problem.offset)
            held = (unit | np.isnan(self.coef))[lead:]
            fixed = replace(problem, offset=offset, l2=np.where(held, np.inf, 0.0))
            fixed.fit_intercept = bool(lead and j)
            guess = np.where(unit, 0, coef + covariance[j] / covariance[j, j] * (value - coef[j]))
            start = LinearFit(guess[lead:], guess[0] * lead) if self.converged else None
            try:
                return fit_glm(fixed, start).deviance / (2 * self.dispersion)
            except ValueError:  # no coefficients give every row a valid mean
                return math.inf

        # An infinite coefficient is profiled only on its finite side.
        infinite = self._without_errors()
        scale = np.abs(coef) / 4 + 1e-3
        if self.separated:
            se = np.where(infinite | (se > 40 * scale), scale, se)
        lower = np.where(infinite & (coef < 0), coef, -np.inf)
        upper = np.where(infinite & (coef > 0), coef, np.inf)
        minimum = self.deviance / (2 * self.dispersion)
        ends = profile_intervals(profile, minimum, self.names, self.coef, se, level, lower, upper)
        return np.where(ends == self.coef[:, None], [-np.inf, np.inf], ends)
