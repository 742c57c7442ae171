"""R's optimisation methods, on SciPy's optimisers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from fastreg.models._optimisation.curvature import axis_steps
from fastreg.models._optimisation.objective import Box, Function, Lowest, Vector, has_diverged

METHODS = ("Nelder-Mead", "BFGS", "CG", "L-BFGS-B", "SANN")
Gradient = Callable[[Vector], Vector]


def check_method(method: str) -> str:
    """Return the method's name in R's spelling."""
    for name in METHODS:
        if name.lower() == str(method).lower():
            return name
    raise ValueError(f"method must be one of {', '.join(METHODS)}, but is {method!r}.")


def run_method(
    method: str,
    f: Function,
    gradient: Gradient | None,
    start: Vector,
    lower: Vector,
    upper: Vector,
    maxit: int | None = None,
    reltol: float = 1e-12,
    seed: Any = 0,
) -> tuple[Vector, bool]:
    """Run `method`, rescale and restart until that gains nothing; say if it came to that."""
    if method == "SANN":
        start = _anneal(f, start, lower, upper, maxit or 10_000, seed)
        return run_method("Nelder-Mead", f, None, start, lower, upper, reltol=reltol)
    budget = maxit or 5000 * len(start)
    if method == "L-BFGS-B":
        return _restart(method, f, gradient, start, lower, upper, budget, reltol)

    box, everywhere = Box(lower, upper, start), np.full(len(start), np.inf)
    chained = gradient and (lambda u: gradient(box.fold(u)) * box.slopes(u))
    u, finished = _restart(
        method,
        lambda u: f(box.fold(u)),
        chained,
        box.unfold(start),
        -everywhere,
        everywhere,
        budget,
        reltol,
    )
    return box.fold(u), finished


def _restart(
    method: str,
    f: Function,
    gradient: Gradient | None,
    x: Vector,
    lower: Vector,
    upper: Vector,
    budget: int,
    reltol: float,
) -> tuple[Vector, bool]:
    best = Lowest(f, x)  # a failed line search forgets the lowest point that it saw
    floor = reltol * min(1, abs(best.value))
    for _ in range(100):
        x, value, limit = best.x, best.value, min(budget, 500 * len(x))
        iterations = _run_once(method, best, gradient, x, value, lower, upper, limit, reltol)
        budget -= iterations
        if has_diverged(best.x, best.value):
            break
        if value - best.value <= reltol * (abs(value) + floor) and iterations < limit:
            return best.x, True
        if budget <= 0:
            break
    return best.x, False


def _run_once(
    method: str,
    f: Function,
    gradient: Gradient | None,
    origin: Vector,
    level: float,
    lower: Vector,
    upper: Vector,
    maxiter: int,
    reltol: float,
) -> int:
    """Call SciPy in units in which f and its curvature along each axis are about 1.

    Return the number of iterations.
    """
    p, size = len(origin), abs(level) or 1.0
    scale = 100 * axis_steps(lambda x: f(np.clip(x, lower, upper)), origin, level, 1e-4 * size)
    scale = np.minimum(scale, np.maximum(upper - lower, 1e-300))

    def point(z: Vector) -> Vector:
        return np.clip(origin + scale * z, lower, upper)

    def height(z: Vector) -> float:
        change = (f(point(z)) - level) / size
        return change if change < 10 or method == "Nelder-Mead" else 10.0  # infinity stops the rest

    def height_and_slope(z: Vector) -> tuple[float, Vector]:
        assert gradient is not None
        change = height(z)
        return change, gradient(point(z)) * scale / size if change < 10 else np.zeros(p)

    def stop_to_rescale(intermediate_result: Any) -> None:
        if intermediate_result.fun < -1e6:
            raise StopIteration

    options: dict[str, Any] = {"maxiter": maxiter}
    run = partial(optimize.minimize, x0=np.zeros(p), method=method, callback=stop_to_rescale)
    if method == "Nelder-Mead":
        simplex = np.vstack([np.zeros(p), np.eye(p) / 10])
        options |= {"initial_simplex": simplex, "adaptive": p > 2}
        options |= {"xatol": math.sqrt(reltol) / 100, "fatol": reltol}
        return run(height, options=options).nit

    options["gtol"] = math.sqrt(reltol) / 1000
    bounds = None
    if method == "L-BFGS-B":
        options |= {"ftol": reltol / 1000, "maxfun": math.inf}
        bounds = optimize.Bounds((lower - origin) / scale, (upper - origin) / scale)
    fun, jac = (height, "3-point") if gradient is None else (height_and_slope, True)
    return run(fun, jac=jac, bounds=bounds, options=options).nit


def _anneal(
    f: Function, start: Vector, lower: Vector, upper: Vector, calls: int, seed: Any
) -> Vector:
    """Anneal within the bounds; a missing one is put ten times the start's size away."""
    reach = 10 * np.maximum(np.abs(start), 1)
    low = np.where(np.isfinite(lower), lower, start - reach)
    high = np.where(np.isfinite(upper), upper, start + reach)
    result = optimize.dual_annealing(
        f, optimize.Bounds(low, high), x0=start, maxfun=calls, no_local_search=True, seed=seed
    )
    return result.x
