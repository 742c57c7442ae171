"""Minimisation that needs no help with scales, and checks its own answer.

Each round measures the function's curvature and restarts SciPy's BFGS in the frame where that
curvature is the identity. Nelder-Mead takes over where BFGS makes no progress. The search has
converged only when a fresh measurement shows a positive definite Hessian and a Newton step that
would gain no more than rounding error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize

from fastreg.models._optimisation.curvature import EPS, Quadratic, axis_frame, measure
from fastreg.models._optimisation.objective import Function, Lowest, Vector, has_diverged

_ROUNDS = 16
_MAX_RETRIES = 12
_CALLS_FOR_RETRIES = 80_000
# A gain this small is a move of 1e-4 standard errors.
_NEGLIGIBLE_GAIN = 5e-9


class Minimum(NamedTuple):
    x: Vector
    value: float
    shape: Quadratic  # the last measurement, at or very near x
    converged: bool


def minimize(f: Function, start: Vector) -> Minimum:
    """Minimise `f`, which is finite at `start` and never NaN.

    A descent can end on a plateau, on a ridge where two components of a model have merged, or in a
    valley that leads to infinity. Other paths are then tried, and the lowest is followed on.
    """
    f = tally = Lowest(f, start)
    result = descend(f, _mend_worst(f, start))
    rng = np.random.default_rng(0)
    for attempt in range(_MAX_RETRIES):
        if result.converged or has_diverged(result.x, result.value):
            return result
        if tally.calls > _CALLS_FOR_RETRIES:
            break
        origin = result.x if attempt % 3 == 2 else start
        if attempt > 1:
            origin = origin * np.exp(0.4 * rng.standard_normal(len(start)))
        if math.isfinite(f(origin)):
            other = descend(f, _sweep(f, origin) if attempt % 4 == 1 else origin)
            tie = max(_NEGLIGIBLE_GAIN, 10 * result.shape.noise)
            if other.value < result.value + (tie if other.converged else -tie):
                result = other
    if result.converged:
        return result
    return descend(f, result.x, result.shape.frame, rounds=10 * _ROUNDS)


def descend(
    f: Function, start: Vector, frame: Vector | None = None, rounds: int = _ROUNDS
) -> Minimum:
    """Follow one path down from `start`. `frame` may come from a similar problem."""
    best = Lowest(f, start)
    x, value = best.x, best.value
    frame = axis_frame(x) if frame is None else frame
    shape = measure(f, x, value, frame, EPS * abs(value), cross=False)
    stalls = 0
    for done in range(rounds):
        frame = shape.frame
        if shape.gain > (1e-4 if shape.curvature[0] > 0.5 else 1e-7) or not shape.settled:
            frame = _quasi_newton(best, shape, central=done > 1)
        if shape.settled:
            _newton(best, shape, x)
        if stalls == 2:
            _simplex(best, shape)
        stalls = 0 if value - best.value > max(100 * shape.noise, 1e-20) else stalls + 1
        x, value = best.x, best.value
        shape = measure(f, x, value, frame, shape.noise)
        precise = shape.gain <= 1e-9 * min(1, abs(value)) and shape.doubt < 1e-4
        if _is_minimum(shape) and (precise or stalls > 1):
            _newton(best, shape, x)
            return Minimum(best.x, best.value, shape, True)
        on_ridge = shape.settled and shape.smooth and shape.flat.any() and is_level(shape)
        if stalls >= (2 if on_ridge else 5) or has_diverged(x, value):
            break
    return Minimum(x, value, shape, False)


def is_level(shape: Quadratic) -> bool:
    """Whether a measurement shows no way down."""
    return shape.gain <= max(_NEGLIGIBLE_GAIN, min(10 * shape.noise, 0.5)) and bool(
        np.all((shape.curvature > 0) | shape.flat)
    )


def _is_minimum(shape: Quadratic) -> bool:
    curved = not shape.flat.any() and shape.doubt < 0.1
    return shape.settled and shape.smooth and curved and is_level(shape)


def _newton(best: Lowest, shape: Quadratic, x: Vector) -> None:
    """Try the Newton step from `x`, and leave a saddle along its most negative curvature."""
    lengths = -shape.gradient / shape.stiffness
    if shape.gain < 1e-6 * min(shape.doubt, 0.1) and shape.bend > 0.1 and len(x) > 1:
        lengths[0] = 0  # reach the floor of the valley, where its slope can be trusted
    step = shape.steps @ lengths
    for _ in range(8):
        trial = best(x + step)
        if trial <= best.value + 4 * shape.noise:  # the gradient is surer than a tie in values
            best.x, best.value = x + step, trial
            break
        step = step / 4
    if shape.curvature[0] < 0 and not shape.flat[0]:
        step = -math.copysign(1, shape.gradient[0]) * shape.steps[:, 0]
        for _ in range(30):
            if best(best.x + step) > best.value:
                break
            step = 2 * step


def _quasi_newton(best: Lowest, shape: Quadratic, central: bool) -> Vector:
    """Run BFGS from the best point, and return the frame of its final inverse Hessian."""
    origin, level, p = best.x, best.value, len(best.x)
    frame = shape.steps / np.sqrt(shape.rise * shape.stiffness)
    # SciPy's first trial step has length 1, so units are chosen to make that the Newton step.
    length = max(math.sqrt(2 * shape.gain), math.sqrt(shape.rise))
    h = 2 * math.sqrt(max(shape.noise, 1e-12 * shape.rise))
    nudges = h * frame.T

    def value_and_gradient(z: Vector) -> tuple[float, Vector]:
        x = origin + frame @ (length * z)
        value = best(x)
        height = (value - level) / length**2
        if height > 1:  # the line search needs only to know that it must come back
            return 1.0, np.zeros(p)
        ahead = np.array([best(x + nudge) for nudge in nudges])
        if central:  # a curved valley soon turns away from the frame
            gradient = (ahead - [best(x - nudge) for nudge in nudges]) / (2 * h)
        else:
            gradient = (ahead - value) / h - h / 2
        return height, np.where(np.isfinite(gradient), gradient / length, 0)

    options = {"gtol": 10 * h / length, "maxiter": (100 if central else 20) + 10 * p}
    result = optimize.minimize(
        value_and_gradient, np.zeros(p), jac=True, method="BFGS", options=options
    )
    if shape.flat.any() or not result.success:
        return shape.frame
    variances, turn = np.linalg.eigh(result.hess_inv)
    return frame @ turn * np.sqrt(np.clip(variances, 1e-12, 1e12))


def _simplex(best: Lowest, shape: Quadratic) -> None:
    """Run Nelder-Mead from the best point. It needs no smoothness."""
    origin, p = best.x, len(best.x)
    frame = shape.steps / math.sqrt(shape.rise)
    options = {
        "initial_simplex": np.vstack([np.zeros(p), np.eye(p)]),
        "xatol": 1e-9,
        "fatol": max(10 * shape.noise, 1e-12),
        "maxfev": 300 * p,
        "adaptive": p > 2,
    }
    optimize.minimize(
        lambda z: best(origin + frame @ z), np.zeros(p), method="Nelder-Mead", options=options
    )


def _mend_worst(f: Function, x: Vector) -> Vector:
    """Move the one parameter that gains most by itself.

    A step in all at once can gain so much from one, such as a scale that started far off, that it
    throws the others into another basin unnoticed.
    """
    best = Lowest(f, x)
    value = best.value
    for step in _axis_newton_steps(f, x, value):
        _line_search(best, x, value, step)
    return best.x


def _sweep(f: Function, x: Vector) -> Vector:
    """Descend along each axis in turn, the most promising first."""
    best = Lowest(f, x)
    for step in _axis_newton_steps(f, x, best.value):
        _line_search(best, best.x, best.value, step)
    return best.x


def _axis_newton_steps(f: Function, x: Vector, value: float) -> Vector:
    """Return as rows the Newton step of each parameter alone, the most promising first."""
    shape = measure(f, x, value, axis_frame(x), EPS * abs(value), cross=False)
    lengths = -shape.gradient / shape.stiffness
    return (shape.steps * lengths).T[np.argsort(lengths * shape.gradient)]


def _line_search(best: Lowest, x: Vector, value: float, step: Vector) -> None:
    """Shorten `step` until it descends from `x`, or else lengthen it for as long as it does."""
    trial = best(x + step)
    if trial < value:
        for doublings in range(1, 31):
            value, trial = trial, best(x + 2**doublings * step)
            if trial >= value:
                break
    else:
        for halvings in range(1, 11):
            if best(x + step / 2**halvings) < value:
                break
