"""General-purpose minimisation with R's interface."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastreg._saving import Saved
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.models._optimisation.curvature import hessian_at
from fastreg.models._optimisation.methods import check_method, run_method
from fastreg.models._optimisation.objective import Vector, as_number, check_box, first_point, total

_CONTROL = {"fnscale": 1.0, "maxit": None, "reltol": 1e-12, "seed": 0}


@dataclass(frozen=True, eq=False)
class OptimResult(Saved):
    """The result of `optim`.

    Attributes
    ----------
    par : the best parameters found.
    value : `fn` at `par`.
    counts : the calls of `fn` and of `gr`, under the keys "function" and "gradient".
    convergence : 0 if a restart from `par` gained nothing; 1 if the iterations ran out.
    message : the same in words.
    hessian : the second derivatives of `fn` at `par`, if they were asked for.
    """

    par: Vector
    value: float
    counts: dict[str, int]
    convergence: int
    message: str
    hessian: Vector | None


def optim(
    par: ArrayLike,
    fn: Callable[..., Any],
    gr: Callable[..., ArrayLike] | None = None,
    method: str = "Nelder-Mead",
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    hessian: bool = False,
    control: Mapping[str, Any] | None = None,
    **data: Any,
) -> OptimResult:
    """Minimise `fn(par, **data)` over the vector `par`.

    The parameters are rescaled and the method is restarted until that gains nothing.

    Parameters
    ----------
    par : the starting values.
    fn : returns one number. It may be NaN or infinite away from the start.
    gr : returns the gradient of `fn`, from the same arguments. Without it, BFGS, CG and L-BFGS-B
        use central differences; the other methods need none.
    method : "Nelder-Mead", "BFGS", "CG", "L-BFGS-B" or "SANN" (simulated annealing, finished by
        Nelder-Mead).
    lower, upper : bounds, one for all parameters or one each. Every method keeps within them.
    hessian : whether to return the Hessian at the optimum. Its differences may cross a bound.
    control : any of "fnscale" (`fn` is divided by it, so -1 maximises), "maxit" (the most
        iterations in all, or calls for SANN), "reltol" (the relative gain that counts as nothing,
        1e-12) and "seed" (SANN's, 0).
    **data : passed on to `fn` and `gr`.
    """
    method, settings = check_method(method), _settings(control or {})
    fnscale = settings.pop("fnscale")
    start = np.array(par, dtype=float, ndmin=1)
    if start.ndim != 1 or not start.size:
        raise ValueError(f"par must be a vector of starting values, but has shape {start.shape}.")
    low, high = _bound(lower, "lower", start, -np.inf), _bound(upper, "upper", start, np.inf)
    check_box([f"par[{j}]" for j in range(len(start))], start, low, high)
    free = low < high
    counts = {"function": 0, "gradient": 0}

    def whole(x: Vector) -> Vector:
        point = start.copy()
        point[free] = x
        return point

    def raw(point: Vector) -> float:
        counts["function"] += 1
        return as_number(fn(point, **data), "fn")

    def function(x: Vector) -> float:
        return raw(whole(x)) / fnscale

    def gradient(x: Vector) -> Vector:
        assert gr is not None
        counts["gradient"] += 1
        slopes = np.array(gr(whole(x), **data), dtype=float, ndmin=1)
        if slopes.shape != start.shape:
            raise ValueError(
                f"gr must return one derivative for each of the {len(start)} parameters, "
                f"but returned shape {slopes.shape}."
            )
        return slopes[free] / fnscale

    with np.errstate(all="ignore"):
        x, finished = first_point(function, "fn", start[free], low[free], high[free]), True
        if free.any():
            x, finished = run_method(
                method, total(function), gr and gradient, x, low[free], high[free], **settings
            )
        value = raw(whole(x))
        second = hessian_at(total(lambda point: raw(point.copy())), whole(x)) if hessian else None
    message = "A restart gained nothing."
    if not finished:
        message = (
            f"{method} was still descending when its iterations ran out. Check that fn has a "
            "minimum, then raise control['maxit'] or try another method."
        )
        warn(message, ConvergenceWarning)
    return OptimResult(whole(x), value, counts, int(not finished), message, second)


def _settings(control: Mapping[str, Any]) -> dict[str, Any]:
    for key in control.keys() - _CONTROL.keys():
        raise ValueError(
            f"control has no setting {key!r}; it takes {', '.join(_CONTROL)}. "
            "Parameter scales and difference steps are chosen automatically."
        )
    settings: dict[str, Any] = {**_CONTROL, **control}
    if not 0 < abs(settings["fnscale"]) < np.inf:
        raise ValueError("control['fnscale'] must be finite and not zero.")
    for key in ("maxit", "reltol"):
        if key in control and not 0 < control[key] < np.inf:
            raise ValueError(f"control[{key!r}] must be positive, but is {control[key]}.")
    return settings


def _bound(bound: ArrayLike | None, name: str, start: Vector, absent: float) -> Vector:
    values = np.array(bound, dtype=object, ndmin=1)
    if values.shape not in ((1,), start.shape):
        raise ValueError(
            f"{name} must be one number or one for each of the {len(start)} parameters, "
            f"but has shape {values.shape}."
        )
    return np.resize([absent if value is None else float(value) for value in values], len(start))
