"""Maximum likelihood for a negative log-likelihood of the user's own."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from fastreg._tables import Summary
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.models._fit import Fit
from fastreg.models._optimisation.methods import check_method, run_method
from fastreg.models._optimisation.objective import (
    Function,
    Vector,
    as_number,
    check_box,
    first_point,
    total,
)
from fastreg.models._optimisation.optimum import Optimum, Profile, find_optimum
from fastreg.models._profile import profile_intervals

Bounds = Mapping[str, float | None] | Sequence[float | None] | float | None


class MLEFit(Fit):
    """The result of `mle`. `names`, `coef` and the rest of the table cover the free parameters.

    Attributes
    ----------
    fixed : the parameters that were held, with their values.
    converged : whether the estimates were verified to be a strict local maximum.
    message : why not, if not.
    on_bound : the parameters that ended on a bound. They have no standard error.
    flat : the parameters that the data do not determine. They have no standard error.
    n_evaluations : how many times the fit called `nll`.
    nll : the function. A pickle leaves it out; assign it again to get profile intervals.
    """

    _unsaved = ("nll",)

    def __init__(
        self,
        nll: Callable[..., Any],
        names: list[str],
        fixed: dict[str, float],
        bounds: tuple[Vector, Vector],
        optimum: Optimum,
        nobs: int | None,
        n_evaluations: int,
    ) -> None:
        self.nll: Callable[..., Any] | None = nll
        self.names, self.fixed, self.coef = names, fixed, optimum.x
        self.loglik, self.n_params, self.nobs = -optimum.value, len(names), nobs
        self.converged, self.n_evaluations = optimum.converged, n_evaluations
        self.on_bound = list(compress(names, optimum.on_bound))
        self.flat = list(compress(names, optimum.flat))
        self.message = _verdict(optimum, self.flat)
        self._lower, self._upper = bounds
        self._covariance, self._scale = optimum.covariance, optimum.scale

    @property
    def params(self) -> dict[str, float]:
        """Every parameter by name, free or fixed, so that `nll(**fit.params)` is `-loglik`."""
        return {**dict(zip(self.names, self.coef.tolist(), strict=True)), **self.fixed}

    def vcov(self) -> Vector:
        """Return the inverse of the Hessian of `nll`, with any parameter on a bound held there."""
        return self._covariance.copy()

    def confint(self, level: float = 0.95, method: str = "profile") -> Vector:
        """Return a row (lower, upper) per free parameter.

        Parameters
        ----------
        level : the coverage.
        method : "profile", the values that a likelihood-ratio test would not reject; or "wald",
            the estimate plus or minus a multiple of its standard error.
        """
        if method == "wald":
            return super().confint(level)
        if method != "profile":
            raise ValueError(f"method must be 'profile' or 'wald', but is {method!r}.")
        if self.nll is None:
            raise ValueError(
                "Profile intervals need the likelihood, which is not saved with a fit. "
                "Set fit.nll to it, or use method='wald'."
            )
        f = total(_of_vector(self.nll, self.names, self.fixed))
        profile = Profile(f, self.coef, self._covariance, self._lower, self._upper)
        with np.errstate(all="ignore"):
            return profile_intervals(
                profile,
                -self.loglik,
                self.names,
                self.coef,
                self._scale,
                level,
                self._lower,
                self._upper,
            )

    def summary(self) -> Summary:
        """Return the coefficient table, the log-likelihood and any doubts about the fit."""
        figures = f"Log-likelihood: {self.loglik:.7g}   AIC: {self.aic:.7g}"
        if self.nobs:
            figures += f"   BIC: {self.bic:.7g}   Observations: {self.nobs}"
        notes = [figures]
        if self.fixed:
            notes.append("Fixed: " + ", ".join(f"{k} = {v:g}" for k, v in self.fixed.items()))
        if self.on_bound:
            notes.append(f"On a bound, so without a standard error: {', '.join(self.on_bound)}")
        if not self.converged:
            notes.append(self.message)
        return Summary("Maximum likelihood", self._coefficient_table(self.se), "\n".join(notes))


def mle(
    nll: Callable[..., Any],
    start: Mapping[str, float],
    lower: Bounds = None,
    upper: Bounds = None,
    fixed: Mapping[str, float] | None = None,
    *,
    method: str | None = None,
    nobs: int | None = None,
) -> MLEFit:
    """Minimise the negative log-likelihood `nll` over its named arguments.

    Parameters
    ----------
    nll : takes each parameter as a keyword argument and returns one number. Outside its domain it
        may return NaN or infinity, or raise ValueError or ArithmeticError.
    start : each parameter's name and starting value.
    lower, upper : bounds, as a dict by name, a list in the order of `start`, or one number for all.
        `nll` is never called outside them.
    fixed : parameters to hold at the given values. They need not be in `start`.
    method : one of `optim`'s methods, to make the first descent with. The default search then
        finishes and verifies its answer.
    nobs : the number of observations, which `bic` needs.
    """
    values = _named_numbers(start, "start")
    held = _named_numbers({} if fixed is None else fixed, "fixed")
    every, listed = {**values, **held}, list(values)
    _check_arguments(nll, every)
    if nobs is not None and not (nobs >= 1 and nobs % 1 == 0):
        raise ValueError(f"nobs must be a positive whole number, but is {nobs!r}.")
    x = np.array(list(every.values()))
    low = _bound(lower, "lower", listed, list(every), -math.inf)
    high = _bound(upper, "upper", listed, list(every), math.inf)
    check_box([repr(name) for name in every], x, low, high)
    free = (low < high) & np.array([name not in held for name in every], dtype=bool)
    names = list(compress(every, free))
    held = {name: value for name, value in every.items() if name not in names}
    x, low, high = x[free], low[free], high[free]

    function, calls = _of_vector(nll, names, held), 0

    def counted(x: Vector) -> float:
        nonlocal calls
        calls += 1
        return function(x)

    with np.errstate(all="ignore"):
        x, f = first_point(counted, "nll", x, low, high), total(counted)
        if method is not None and names:
            x, _ = run_method(check_method(method), f, None, x, low, high, reltol=1e-8)
        optimum = find_optimum(f, x, low, high)
    fit = MLEFit(nll, names, held, (low, high), optimum, int(nobs) if nobs else None, calls)
    if not fit.converged:
        warn(fit.message, ConvergenceWarning)
    return fit


def _of_vector(nll: Callable[..., Any], names: list[str], fixed: dict[str, float]) -> Function:
    return lambda x: as_number(nll(**dict(zip(names, x, strict=True)), **fixed), "nll")


def _verdict(optimum: Optimum, flat: list[str]) -> str:
    if optimum.converged:
        return "The gradient is zero and the Hessian positive definite."
    if flat:
        return (
            f"The likelihood is flat along {', '.join(flat)}: other values fit as well, so there "
            "is no unique maximum here. Fix or remove a parameter, or try other starting values."
        )
    if optimum.kinked:
        return (
            "The search ended where nll has a kink or stops being finite, so the maximum is "
            "unverified and has no standard errors. If this is the edge of a parameter's range, "
            "give it as a bound."
        )
    return (
        "The search did not converge: the likelihood was still rising. Check that nll is the "
        "negative log-likelihood and that it has a minimum, or try other starting values."
    )


def _named_numbers(values: Mapping[str, float], argument: str) -> dict[str, float]:
    if not hasattr(values, "items"):
        raise TypeError(
            f"{argument} must be a dict of nll's arguments, such as {{'mu': 0, 'sigma': 1}}, but "
            f"is a {type(values).__name__}. For a function of one vector, use optim."
        )
    numbers = {}
    for name, value in values.items():
        try:
            numbers[name] = float(np.asarray(value).item())
        except (TypeError, ValueError):
            raise TypeError(
                f"{argument}[{name!r}] must be one number, but is {value!r}. "
                "Give each parameter a name of its own."
            ) from None
    return numbers


def _check_arguments(nll: Callable[..., Any], values: dict[str, float]) -> None:
    try:
        inspect.signature(nll).bind(**values)
    except ValueError:
        pass  # a compiled function need not have a signature
    except TypeError as error:
        raise TypeError(
            f"nll cannot be called with the parameters in start and fixed, {list(values)}: {error}."
        ) from None


def _bound(bound: Any, argument: str, listed: list[str], names: list[str], absent: float) -> Vector:
    """Return a bound for each of `names`; a sequence follows `listed`, the names in `start`."""
    if not hasattr(bound, "items"):
        bound = [bound] * len(listed) if np.ndim(bound) == 0 else bound
        if len(bound) != len(listed):
            raise ValueError(
                f"{argument} has {len(bound)} values for the {len(listed)} parameters in start. "
                "Give one each, or a dict by name."
            )
        bound = dict(zip(listed, bound, strict=True))
    given = _named_numbers({k: v for k, v in bound.items() if v is not None}, argument)
    for name in given.keys() - names:
        raise ValueError(f"{argument} names {name!r}, which is not among the parameters {names}.")
    return np.array([given.get(name, absent) for name in names])
