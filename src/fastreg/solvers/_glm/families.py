"""Families and links by name. Their formulas are in csrc/family.c and csrc/links.h."""

from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np

from fastreg._kernels.glm import family as kernel
from fastreg._parameters import ParameterError, check_choice, check_number
from fastreg._saving import Saved
from fastreg._types import Floats

DEFAULT_LINKS = {
    "gaussian": "identity",
    "binomial": "logit",
    "poisson": "log",
    "gamma": "log",
    "inverse_gaussian": "log",
    "tweedie": "log",
    "negative_binomial": "log",
    "multinomial": "logit",
}
LINKS = tuple(kernel.LINKS)
_POWERS = {"gaussian": 0.0, "poisson": 1.0, "gamma": 2.0, "inverse_gaussian": 3.0}
_BY_POWER = {0.0: "gaussian", 1.0: "poisson", 2.0: "gamma"}


@dataclass(frozen=True, slots=True)
class Family(Saved):
    """A distribution and a link. It is the `family` of a `GlmFit`.

    `power` is that of the variance function, if it has one. A negative binomial's `theta` is None
    while it is still to be estimated, and infinite in the Poisson limit. The methods work row by
    row, without weights; for the multinomial they are those of the binomial.
    """

    name: str
    link: str
    power: float | None = None
    theta: float | None = None
    code: tuple[int, int, float] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.power is not None:
            distribution, parameter = _BY_POWER.get(self.power, "tweedie"), self.power
        elif self.name != "negative_binomial":
            distribution, parameter = "binomial", 0.0
        elif self.theta is None or self.theta == inf:
            distribution, parameter = "poisson", 0.0
        else:
            distribution, parameter = self.name, self.theta
        code = kernel.DISTRIBUTIONS[distribution], kernel.LINKS[self.link], parameter
        object.__setattr__(self, "code", code)

    def __reduce__(self) -> tuple[Any, ...]:
        return Family, (self.name, self.link, self.power, self.theta)  # `code` may change

    def mean(self, eta: Any) -> Floats:
        """The inverse of the link."""
        return kernel.evaluate(self.code, "mean", eta)

    def predictor(self, mu: Any) -> Floats:
        """The link function."""
        return kernel.evaluate(self.code, "predictor", mu)

    def slope(self, eta: Any) -> Floats:
        """dμ/dη"""
        return kernel.evaluate(self.code, "slope", eta)

    def variance(self, mu: Any) -> Floats:
        """V(μ), at unit dispersion."""
        return kernel.evaluate(self.code, "variance", mu)

    def fisher_weight(self, eta: Any) -> Floats:
        """(dμ/dη)² / V(μ): the working weight of a row of prior weight one."""
        return kernel.evaluate(self.code, "fisher_weight", eta)

    def deviance(self, y: Any, eta: Any) -> Floats:
        """The unit deviance; infinite where η gives no valid mean."""
        return kernel.evaluate(self.code, "deviance", eta, y)

    def log_likelihood(
        self, y: Floats, eta: Floats, dispersion: float = 1.0, trials: Any = 1.0
    ) -> Floats:
        """Each row's log density. A binomial y is the share of successes among `trials`.

        It is NaN for those Tweedie powers whose density has no closed form.
        """
        from scipy.special import betaln, gammaln, xlog1py, xlogy

        deviance, theta = self.deviance(y, eta), self.theta
        if self.name == "binomial":
            good, bad = trials * y, trials * (1 - y)
            ways = -np.log1p(trials) - betaln(good + 1, bad + 1)
            return ways + xlogy(good, y) + xlog1py(bad, -y) - trials * deviance / 2
        if self.power in (0, 3):
            saturated = -(np.log(2 * np.pi * dispersion) + xlogy(self.power, y)) / 2
        elif self.power == 2:
            shape = 1 / dispersion
            saturated = shape * (np.log(shape) - 1) - gammaln(shape) - np.log(y)
        elif self.power == 1 or theta == inf:
            saturated = xlogy(y, y) - y - gammaln(y + 1)
        elif theta is not None:
            saturated = xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)
            saturated -= betaln(y + 1, theta) + np.log(y + theta)
        else:
            saturated = np.full(len(y), np.nan)
        return saturated - deviance / (2 * dispersion)

    @property
    def is_bounded(self) -> bool:
        """Whether some linear predictors give no valid mean."""
        return kernel.is_bounded(self.code)

    @property
    def has_units(self) -> bool:
        """Whether η is a power of the mean, and so has units."""
        return self.code[1] >= kernel.LINKS["identity"]

    def check_response(self, y: Floats, weights: Floats | None, fit_intercept: bool) -> None:
        """Refuse a contiguous y that is out of range, or that no finite intercept can fit."""
        low, high, least, greatest = kernel.response_range(y, weights)
        power, binomial = self.power, self.name == "binomial"
        if binomial:
            valid, wanted = low >= 0 and high <= 1, "from 0 to 1"
        elif power is not None and power <= 0:
            valid, wanted = low > -inf, "finite"
        elif power is not None and power >= 2:
            valid, wanted = low > 0, "above 0"
        else:
            valid, wanted = low >= 0, "0 or more"
        if not (valid and high < inf):
            finite = np.isfinite(y)
            row = np.argmax(y) if binomial and high > 1 else np.argmin(y)
            row = row if finite.all() else np.argmin(finite)
            if not finite[row]:
                what = "NaN" if np.isnan(y[row]) else "infinity"
                raise ValueError(f"y contains {what} at row {row}. Drop that row or replace it.")
            remedy = "Choose a family that allows it, or drop such rows."
            if binomial:
                remedy = "Code two classes as 0 and 1, or give proportions, with trials as weights."
            raise ValueError(
                f"Some value(s) of y are out of the valid range of the {self.name} family: y must "
                f"be {wanted}, but it is {y[row]:g} at row {row}. {remedy}"
            )
        if not binomial and least >= 1 and self.code[1] < kernel.LINKS["log"]:
            raise ValueError(
                f"The {self.link} link gives means below 1, unlike any y. Use the log link."
            )
        unlimited = power == 0 and self.link != "log"
        if fit_intercept and not unlimited and (greatest <= 0 or (binomial and least == 1)):
            found = f"only one class: {least:g}" if binomial else "no value above 0"
            raise ValueError(
                f"y has {found}, so the {self.name} model has no finite intercept. "
                "Include rows with other responses, and give them weight."
            )


@lru_cache(maxsize=256)
def _family(name: str, link: str, power: float | None, theta: float | None) -> Family:
    return Family(name, link, _POWERS.get(name, power), theta)


def as_family(name: Any, link: Any = None, power: Any = None, theta: Any = None) -> Family:
    """The family of that name. Tweedie needs a `power`; `theta` is the negative binomial's."""
    check_choice("family", name, DEFAULT_LINKS)
    link = DEFAULT_LINKS[name] if link is None else link
    check_choice("link", link, ("logit",) if name == "multinomial" else LINKS)
    if name == "tweedie":
        power = check_number("power", power, -inf)
    elif power is not None:
        raise ParameterError(f"power belongs to the tweedie family, but family is {name!r}.")
    if theta is not None:
        if name != "negative_binomial":
            raise ParameterError(
                f"theta belongs to the negative_binomial family, but family is {name!r}."
            )
        theta = check_number("theta", theta, exclude_low=True, allow_infinity=True)
    return _family(name, link, power, theta)
