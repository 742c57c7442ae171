"""The minimum of a negative log-likelihood within bounds, and what can be said about it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg.models._optimisation.curvature import Quadratic, steps_alone
from fastreg.models._optimisation.objective import Box, Function, Vector, has_diverged
from fastreg.models._optimisation.relabel import relabel
from fastreg.models._optimisation.search import descend, is_level, minimize


class Optimum(NamedTuple):
    x: Vector
    value: float
    covariance: Vector  # the inverse Hessian; NaN for parameters that are flat or on a bound
    scale: Vector  # about a standard error, even for those
    converged: bool
    kinked: bool  # the search ended at a kink, or at the edge of the function's domain
    flat: NDArray[np.bool_]  # takes part in a direction along which the function does not change
    on_bound: NDArray[np.bool_]


def find_optimum(f: Function, start: Vector, lower: Vector, upper: Vector) -> Optimum:
    """Minimise `f`, which is finite at `start` and never NaN, without leaving the bounds."""
    none = np.zeros(len(start), dtype=bool)
    if not len(start):
        return Optimum(start, f(start), np.zeros((0, 0)), start, True, False, none, none)
    box, calls = Box(lower, upper, start), 0

    def unbounded(u: Vector) -> float:
        nonlocal calls
        calls += 1
        return f(box.fold(u))

    def bounded(x: Vector) -> float:
        return f(x) if np.all((lower <= x) & (x <= upper)) else math.inf

    found = minimize(unbounded, box.unfold(start))
    if found.converged and calls > 20 * len(start) ** 2:  # far enough to have crossed over
        x = box.fold(found.x)
        order = relabel(bounded, x, start, found.value + 10 * found.shape.noise + 1e-9)
        if np.any(x[order] != x):
            ordered = descend(unbounded, box.unfold(x[order]), found.shape.frame[order])
            found = ordered if ordered.converged else found

    x, value, shape = box.fold(found.x), found.value, found.shape
    level = is_level(shape) and not has_diverged(x, value)
    flat = _flat_parameters(shape, found.x) & level
    ceiling = value + 10 * shape.noise
    if flat.any() and (there := f(np.where(flat, start, x))) <= ceiling:
        x, value = np.where(flat, start, x), there  # undo a drift that gained nothing

    nearest = np.where(x - lower < upper - x, lower, upper)
    reach = np.linalg.norm(shape.steps[:, ~shape.flat], axis=1)
    on_bound = (np.abs(box.unfold(nearest) - box.unfold(x)) < reach / 10) & ~flat
    if on_bound.any() and level:
        there = f(snapped := np.where(on_bound, nearest, x))
        if there <= ceiling:
            return _with_held(f, snapped, on_bound, lower, upper)
        if found.converged and math.isinf(there):
            return _with_held(f, x, on_bound, lower, upper)  # as near as f is defined

    frame = box.slopes(found.x)[:, None] * shape.frame[:, ~shape.flat]
    covariance = frame @ frame.T
    scale = np.sqrt(np.diag(covariance))
    scale = np.where(flat | ~(scale > 0), _rough_scale(x), scale)
    unknown = flat | (not (shape.smooth and level))
    covariance[unknown] = covariance[:, unknown] = np.nan
    kinked = not shape.smooth and not has_diverged(x, value)
    return Optimum(x, value, covariance, scale, found.converged, kinked, flat, none)


def _with_held(
    f: Function, x: Vector, held: NDArray[np.bool_], lower: Vector, upper: Vector
) -> Optimum:
    """Finish the other parameters, with those that a search took to a bound held there."""
    free = ~held

    def whole(part: Any, rest: Any) -> NDArray[Any]:
        values = np.broadcast_to(rest, x.shape).copy()
        values[free] = part
        return values

    inner = find_optimum(lambda part: f(whole(part, x)), x[free], lower[free], upper[free])
    covariance = np.full((len(x), len(x)), np.nan)
    covariance[np.ix_(free, free)] = inner.covariance
    return inner._replace(
        x=whole(inner.x, x),
        covariance=covariance,
        scale=whole(inner.scale, _rough_scale(x)),
        flat=whole(inner.flat, False),
        on_bound=whole(inner.on_bound, True),
    )


def _rough_scale(x: Vector) -> Vector:
    return np.maximum(np.abs(x), 1) / 100


def _flat_parameters(shape: Quadratic, x: Vector) -> NDArray[np.bool_]:
    """Return which parameters move along a flat direction, each measured in its own units."""
    steps = np.abs(shape.steps[:, shape.flat])
    moves = steps / steps_alone(shape.steps)[:, None]
    felt = steps > 1e-12 * np.abs(x)[:, None]  # against a wall, the step shrinks to nothing
    uncurved = ~shape.steps[:, ~shape.flat].any(axis=1) & shape.smooth
    return uncurved | np.any(felt & (moves > 1e-3 * moves.max(axis=0)), axis=1)


class Profile:
    """The minimum of `f` with one parameter held, each search starting from the nearest before."""

    def __init__(
        self, f: Function, x: Vector, covariance: Vector, lower: Vector, upper: Vector
    ) -> None:
        self._f, self._x, self._lower, self._upper = f, x, lower, upper
        self._covariance = np.nan_to_num(covariance)
        self._paths: list[list[tuple[Vector, Vector | None]]] = [[(x, None)] for _ in x]

    def __call__(self, j: int, value: float) -> float:
        others = np.arange(len(self._x)) != j
        if not others.any():
            return self._f(np.array([value]))
        box = Box(self._lower[others], self._upper[others], self._x[others])

        def point(u: Vector) -> Vector:
            x = np.full(len(others), value)
            x[others] = box.fold(u)
            return x

        def held(u: Vector) -> float:
            return self._f(point(u))

        # The others are expected to follow the path so far, or at first their regression on this.
        path = sorted(self._paths[j], key=lambda known: abs(known[0][j] - value))
        near, frame = path[0]
        trend = path[1][0] - near if len(path) > 1 else self._covariance[j]
        guesses = [near, near + trend * (value - near[j]) / (trend[j] or math.inf)]
        starts = [box.unfold(np.clip(x, self._lower, self._upper)[others]) for x in guesses]
        start = min(starts, key=held)
        if math.isinf(held(start)):
            return math.inf
        found = descend(held, start, frame)
        self._paths[j].append((point(found.x), found.shape.frame))
        return found.value
