"""A model's assumptions, checked and put in plain words."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastreg._parameters import check_number
from fastreg._tables import Summary, Table, format_pvalue
from fastreg._types import Indices
from fastreg.models import _assumptions as tests
from fastreg.models._fit import two_sided_pvalues
from fastreg.models._regression import RegressionFit
from fastreg.models.formula.spelling import listing

_HIGH_VIF = 10
_HIGH_COOKS_DISTANCE = 0.5


class Check(NamedTuple):
    """One assumption. `statistic` is NaN if it cannot be tested, and `pvalue` if it has none."""

    test: str
    statistic: float
    pvalue: float
    failed: bool
    advice: str


class Diagnostics(Summary):
    """The result of a fit's `diagnostics()`. `diagnostics["linearity"]` is one of its `checks`.

    Attributes
    ----------
    checks : for each assumption, its `test`, `statistic`, `pvalue`, `failed` and `advice`.
    failed : the assumptions that fail.
    vif : each term's variance inflation factor; generalised, if the term has several columns.
    influential : the positions in the data of the influential rows, the most influential first.
    """

    __module__ = "fastreg.models"

    def __init__(
        self, title: str, checks: dict[str, Check], vif: dict[str, float], influential: Indices
    ) -> None:
        self.checks, self.vif, self.influential = checks, vif, influential
        self.failed = [name for name, check in checks.items() if check.failed]
        results = checks.values()
        columns = {
            "Test": [c.test for c in results],
            "Statistic": ["" if math.isnan(c.statistic) else f"{c.statistic:.4g}" for c in results],
            "p-value": ["" if math.isnan(c.pvalue) else format_pvalue(c.pvalue) for c in results],
            "Result": [_verdict(c) for c in results],
        }
        advice = "\n".join(checks[name].advice for name in self.failed)
        super().__init__(Table(checks, columns, title=title), advice or "No check fails.")

    def __getitem__(self, assumption: str) -> Check:
        return self.checks[assumption]

    def to_frame(self) -> object:
        """Return `checks` as a pandas DataFrame."""
        columns = zip(Check._fields, zip(*self.checks.values(), strict=True), strict=True)
        return Table(self.checks, dict(columns)).to_frame()


def _verdict(check: Check) -> str:
    return "FAILS" if check.failed else "not testable" if math.isnan(check.statistic) else "ok"


def diagnose(fit: RegressionFit, level: float) -> Diagnostics:
    check_number("level", level, 0, 1, exclude_low=True)
    has_residuals = fit.df_resid > 0 and not fit._is_exact

    def check(name: str, test: Callable[[RegressionFit], tuple], advice: str) -> Check:
        statistic, pvalue = map(float, test(fit) if has_residuals else tests.UNTESTED)
        return Check(name, statistic, pvalue, pvalue < level, advice if pvalue < level else "")

    inflation = tests.variance_inflation(fit)
    checks = {
        "linearity": check(
            "RESET",
            tests.reset,
            "The relation is not linear: the residuals curve with the fitted values. "
            "Add poly() or spline terms or interactions, or transform a variable.",
        ),
        "collinearity": _collinearity(fit, inflation),
    }
    if fit._is_least_squares:
        checks["autocorrelation"] = check(
            "Durbin-Watson",
            tests.durbin_watson,
            "The residuals of neighbouring rows are correlated. If the rows are in order of time, "
            'the errors are wrong: use summary("newey-west"), or cluster= for groups of rows.',
        )
        checks["constant variance"] = check(
            "Breusch-Pagan",
            tests.breusch_pagan,
            "The variance is not constant, so the classical errors are wrong. "
            'Use summary("HC3"), or weights, or transform the response.',
        )
        checks["normality"] = check(
            "Shapiro-Wilk" if fit.nobs <= tests.MOST_SHAPIRO_ROWS else "Jarque-Bera",
            tests.normality,
            "The residuals are not normal. Prediction intervals are unreliable, and with few rows "
            "so are p-values. Look for outliers, or transform the response.",
        )
    elif fit._can_be_overdispersed:
        checks["dispersion"] = check(
            "Pearson",
            tests.overdispersion,
            "The response varies more than the family allows, so the errors are too small. "
            "Use a quasi family or the negative binomial.",
        )
    checks["influence"], rows = _influence(fit, level, has_residuals)
    vif = {label: value for label, (value, _) in inflation.items()}
    return Diagnostics(f"Diagnostics\n{fit._heading()}", checks, vif, rows)


def _collinearity(fit: RegressionFit, inflation: dict[str, tuple[float, int]]) -> Check:
    per_column = {label: value ** (1 / df) for label, (value, df) in inflation.items()}
    advice = fit._alias_notes()
    if high := [label for label, value in per_column.items() if _HIGH_VIF < value < math.inf]:
        advice.append(
            f"Other terms nearly determine {listing(high)} (VIF above {_HIGH_VIF}), so those "
            "coefficients are imprecise. Drop or combine terms, or centre the variables of "
            "powers and interactions."
        )
    largest = math.inf if fit.aliased else max(per_column.values(), default=math.nan)
    return Check("largest VIF", largest, math.nan, bool(advice), " ".join(advice))


def _influence(fit: RegressionFit, level: float, has_residuals: bool) -> tuple[Check, Indices]:
    """Rows that move the fit far, or that move it and are outliers by Bonferroni's bound."""
    name = "largest Cook's distance"
    if not (has_residuals and fit.rank):
        return Check(name, math.nan, math.nan, False, ""), np.empty(0, np.intp)
    distance = np.nan_to_num(fit.cooks_distance)
    suspects = np.flatnonzero(distance > min(4 / fit.nobs, _HIGH_COOKS_DISTANCE))
    pvalues = two_sided_pvalues(fit.residuals("studentized")[suspects], fit._wald_df - 1)
    found = suspects[(distance[suspects] > _HIGH_COOKS_DISTANCE) | (pvalues < level / fit.nobs)]
    rows = fit.rows[found[np.argsort(-distance[found], kind="stable")]]
    shown = ", ".join(map(str, rows[:8])) + ", ..." * (len(rows) > 8)
    advice = (
        f"{len(rows):,} row(s) are influential or outlying: {shown} (counting from 0). "
        "Check their values, and see whether the conclusions hold without them."
    )
    failed = len(rows) > 0
    return Check(name, float(distance.max()), math.nan, failed, advice * failed), rows
