"""The gradient and Hessian of a function, by finite differences in a frame fitted to it.

Differences along the coordinate axes lose the weak directions of an ill-conditioned Hessian to
rounding. Here they are taken along the columns of a matrix of steps, which is turned and stretched
until the Hessian in that frame is nearly the identity. Every direction is then known to the same
relative accuracy, whatever the units and correlations of the parameters.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastreg.models._optimisation.objective import Function, Vector

EPS = float(np.finfo(float).eps)

# A combination of parameters is stretched to at most this many times the step of one alone.
_MAX_STRETCH = 1e7
# A step has no measurable effect if it is this many times the size of its parameter (or of 1).
_MAX_STEP = 1e12


@dataclass
class Quadratic:
    """f(x + steps z) ≈ f(x) + rise (gradient · z + Σ curvature z² / 2), near a point x."""

    steps: Vector
    rise: float  # the second difference that the steps were sized to give
    gradient: Vector
    curvature: Vector  # about 1 in an ordinary direction
    noise: float  # the rounding error of f
    bend: float  # the largest share of a second difference that was due to the quartic term
    settled: bool  # the frame of measurement was nearly conjugate, so the figures are accurate
    smooth: bool  # f is finite and has no kink within the steps

    @property
    def flat(self) -> NDArray[np.bool_]:
        """Which directions have no curvature that can be told from zero."""
        return np.abs(self.curvature) < min(0.1, max(1e-3, 10 * self.noise / self.rise))

    @property
    def stiffness(self) -> Vector:
        """The curvature, made positive for the sake of a descent step."""
        return np.where(self.flat, 1.0, np.abs(self.curvature))

    @property
    def doubt(self) -> float:
        """The share of the least curvature that may come from being off a curved valley's floor."""
        offset = np.linalg.norm(self.gradient)
        return float(2 * offset * math.sqrt(self.bend) / max(abs(self.curvature[0]), EPS))

    @property
    def gain(self) -> float:
        """How far f is predicted to fall over the Newton step."""
        return float(self.rise * np.sum(self.gradient**2 / self.stiffness) / 2)

    @property
    def frame(self) -> Vector:
        """Directions, as columns, along each of which f has unit second derivative."""
        return self.steps / np.sqrt(self.rise * np.maximum(np.abs(self.curvature), 1e-8))


def axis_frame(x: Vector) -> Vector:
    """Return a first guess at the frame, from the sizes of the parameters alone."""
    return np.diag(_sizes(x) / 10)


def axis_steps(f: Function, x: Vector, value: float, rise: float) -> Vector:
    """Return for each parameter the step over which f's second difference is about `rise`."""
    steps = _sizes(x) / 100
    limit = _MAX_STEP * np.maximum(np.abs(x), 1)
    for j in range(len(x)):
        step = np.where(np.arange(len(x)) == j, steps, 0)
        steps[j] = _size_step(f, x, value, step, rise, limit)[0][j]
    return steps


def hessian_at(f: Function, x: Vector) -> Vector:
    """Return the Hessian of `f` at `x`, or NaN if `f` is not smooth there."""
    value, frame, noise = f(x), axis_frame(x), 0.0
    for _ in range(6):
        shape = measure(f, x, value, frame, noise)
        frame, noise = shape.frame, shape.noise
        if shape.settled:
            break
    if not shape.smooth:
        return np.full(frame.shape, np.nan)
    inverse = _inverse(shape.steps)
    return shape.rise * (inverse.T * shape.curvature) @ inverse


def steps_alone(steps: Vector) -> Vector:
    """Return how far each parameter can move, with the others held, for the rise of one step."""
    return 1 / np.linalg.norm(_inverse(steps), axis=0)


def _sizes(x: Vector) -> Vector:
    return np.where(np.abs(x) < 1e-30, 1, np.abs(x))


def _inverse(steps: Vector) -> Vector:
    rows = np.abs(steps).max(axis=1)
    left, sizes, right = np.linalg.svd(steps / rows[:, None])
    return right.T / np.where(sizes > 1e-17 * sizes[0], sizes, np.inf) @ left.T / rows


def measure(
    f: Function, x: Vector, value: float, frame: Vector, noise: float, *, cross: bool = True
) -> Quadratic:
    """Measure `f` around `x`, where it equals `value`, along the directions of `frame`.

    `noise` is the last estimate of f's rounding error. Without `cross`, the directions are only
    rescaled, at a cost linear in their number.
    """
    if cross:
        frame = _principal_axes(frame)
    noise = _noise(f, x, value, frame.sum(axis=1) * math.sqrt(_rise(noise, value)))
    rise = _rise(noise, value)
    steps = frame * math.sqrt(rise)
    limit = _step_limits(x, steps)
    up, down = np.empty((2, len(x)))
    for j in range(len(x)):
        steps[:, j], up[j], down[j] = _size_step(f, x, value, steps[:, j], rise, limit)
    smooth = bool(np.isfinite(up + down).all() and (x + steps.T != x).any(axis=1).all())
    up, down = (np.where(np.isfinite(side), side, rise) for side in (up, down))
    gradient, second = (up - down) / 2, up + down
    size = np.sqrt(np.where(np.abs(second) > rise / 100, np.abs(second), rise) / rise)
    if not cross:
        curvature = second / size**2 / rise
        return Quadratic(
            steps / size, rise, gradient / size / rise, curvature, noise, 0, False, smooth
        )

    hessian = _second_differences(f, x, value, steps, second)
    far_up, far_down = _changes(f, x, value, 2 * steps)
    far = far_up + far_down
    # Doubling a step multiplies the second difference by 2 at a kink, by 4 on a parabola and by 16
    # along the tangent to a curved valley. Richardson's extrapolation removes that quartic term.
    growth = np.where(np.abs(second) > rise / 100, far / second, 4)
    # On a plateau the step has grown until one side met a cliff, which says nothing of curvature.
    cliff = ~(np.abs(growth) < 20) | ~np.isfinite(far)
    plateau = cliff & (np.minimum(np.abs(up), np.abs(down)) < rise / 1000)
    kink = growth < 3.9 - 30 * noise / rise
    smooth = smooth and not np.any((cliff | kink) & ~plateau)
    if not np.any(cliff & ~plateau):
        gradient = (8 * gradient - (far_up - far_down) / 2) / 6
        if np.any(np.abs(growth - 4)[~plateau] > max(1e-4, 30 * noise / rise)):
            hessian = (16 * hessian - _second_differences(f, x, value, 2 * steps, far)) / 12
    gradient[plateau] = hessian[plateau] = hessian[:, plateau] = 0
    if not np.isfinite(hessian).all() or not np.isfinite(gradient).all():
        hessian, gradient, smooth = np.diag(second), (up - down) / 2, False

    hessian /= rise * np.outer(size, size)
    steps, gradient, diagonal = steps / size, gradient / size / rise, np.diag(hessian)
    bend = max(0, 1 - np.abs(diagonal).min() - 10 * noise / rise)
    settled = bool(np.linalg.eigvalsh(hessian + np.diag(1 - diagonal))[0] > 0.1)
    in_valley = settled and smooth and bend > 0.1 and len(x) > 1 and gradient @ gradient < 1
    on_floor = False
    if in_valley:
        j = int(diagonal.argmin())
        along, slope, curve = _along_floor(f, x, steps, j, rise)
        if on_floor := 0 < diagonal[j] / 2 < curve < 2 * diagonal[j]:
            hessian[j] = hessian[:, j] = 0
            steps[:, j], gradient[j], hessian[j, j] = along, slope, curve

    curvature, turn = np.linalg.eigh(hessian)
    steps, gradient, weakest = steps @ turn, turn.T @ gradient, np.abs(curvature).argmin()
    if settled and smooth and not on_floor and 0 < curvature[weakest] < 0.3:
        halved = _extrapolated(f, x, value, steps[:, weakest] / 2) * 4 / rise
        # Halving also exposes the sixth power, which is all the curvature of a curved ridge.
        agree = 0.7 < halved / curvature[weakest] < 1.4
        agree &= not (in_valley and bend > 0.99)  # so faint a curvature must show on the floor too
        curvature[weakest] = (16 * halved - curvature[weakest]) / 15 if agree else 0
    return Quadratic(steps, rise, gradient, curvature, noise, bend, settled, smooth)


def _along_floor(
    f: Function, x: Vector, steps: Vector, j: int, rise: float
) -> tuple[Vector, float, float]:
    """Return step j turned along the floor of its valley, and f's slope and curvature there.

    A straight step climbs the wall of a curved valley, which hides the curvature of the floor.
    Here each end of the step first descends, by Newton's method in the other directions.
    """
    walls = np.delete(steps, j, axis=1)

    def floor(point: Vector) -> Vector:
        for _ in range(6):
            value = f(point)
            up, down = _changes(f, point, value, walls)
            hessian, slopes = (
                _second_differences(f, point, value, walls, up + down),
                (up - down) / 2,
            )
            if not np.isfinite(hessian).all():
                break
            lengths = np.linalg.lstsq(hessian, slopes)[0]
            point = point - walls @ lengths
            if lengths @ slopes < 1e-4 * rise:
                break
        return point

    points = [floor(x + k * steps[:, j]) for k in (-1, 0, 1)]
    behind, middle, ahead = map(f, points)
    slope, second = (ahead - behind) / 2, (ahead - middle) + (behind - middle)
    return (points[2] - points[0]) / 2, slope / rise, second / rise


def _changes(f: Function, x: Vector, value: float, steps: Vector) -> Vector:
    """Return how f changes over each step, and in a second row over its reverse."""
    return np.array([[f(x + step) - value for step in side.T] for side in (steps, -steps)])


def _principal_axes(frame: Vector) -> Vector:
    """Return the equivalent frame in which a narrow valley's direction has a column to itself."""
    units = steps_alone(frame)[:, None]
    axes, lengths, _ = np.linalg.svd(frame / units)
    if lengths[0] < 10 * lengths[-1]:
        return frame
    return units * axes * np.maximum(lengths, 1e-14 * lengths[0])


def _rise(noise: float, value: float) -> float:
    """Return the second difference that balances rounding against truncation."""
    return max(min(10 * math.sqrt(noise), 1), 1e6 * EPS * abs(value), min(100 * noise, 10), 1e-30)


def _noise(f: Function, x: Vector, value: float, step: Vector) -> float:
    """Estimate the rounding error of f from fourth differences over a small fraction of `step`."""

    def roughness(fraction: float) -> float:
        spacing = np.maximum(np.abs(fraction * step), np.spacing(np.abs(x)))
        spacing = (x + np.copysign(spacing, step)) - x  # exactly even, despite rounding in x
        values = [f(x + k * spacing) if k else value for k in range(-3, 4)]
        if not math.isfinite(sum(values)):
            return math.inf
        if len(set(values)) <= 3:
            return 0
        for _ in range(4):
            values = [later - earlier for earlier, later in pairwise(values)]
        return math.hypot(*values) / math.sqrt(70 * len(values))

    floor, noise = EPS * abs(value), roughness(1e-3)
    for fraction in (3e-2, 1, 30):  # in single precision, f moves in jumps that must be spanned
        noise = noise or roughness(fraction)
    for fraction in (1e-5, 1e-7, 1e-9, 1e-11):  # what fades at a finer spacing was not noise
        if noise < 1e4 * floor or not 0 < (finer := roughness(fraction)) <= noise / 20:
            break
        noise = finer
    # Roughness beyond that of single precision, or of a usable likelihood, is a cliff nearby.
    return max(floor, noise) if noise < max(0.2, 1e-6 * abs(value)) else floor


def _step_limits(x: Vector, steps: Vector) -> Vector:
    """Return how far a step may move each parameter in search of curvature."""
    return np.clip(
        _MAX_STRETCH * steps_alone(steps), np.abs(x), _MAX_STEP * np.maximum(np.abs(x), 1)
    )


def _size_step(
    f: Function, x: Vector, value: float, step: Vector, rise: float, limit: Vector
) -> tuple[Vector, float, float]:
    """Scale `step` until its second difference is about `rise`; also return f's two changes."""
    longest = float((limit / np.abs(step)).min())
    short, long, t = 0.0, math.inf, min(1.0, longest)
    for _ in range(40):
        trial = t * step
        up, down = f(x + trial) - value, f(x - trial) - value
        ratio = abs(up + down) / rise
        if 0.1 < ratio < 10 or (ratio < 1 and t == longest) or long < 1.5 * short:
            break
        short, long = (t, long) if ratio < 1 else (short, t)
        t = min(longest, t / math.sqrt(min(max(ratio, 1e-4), 1e4)))
        if not short < t < long:
            t = math.sqrt(short * long)
    return trial, up, down


def _extrapolated(f: Function, x: Vector, value: float, step: Vector) -> float:
    """Return the second difference over `step`, without its quartic term."""
    near, far = ((f(x + k * step) - value) + (f(x - k * step) - value) for k in (1, 2))
    return (16 * near - far) / 12


def _second_differences(
    f: Function, x: Vector, value: float, steps: Vector, diagonal: Vector
) -> Vector:
    """Return stepsᵀ H steps, given its diagonal."""
    hessian = np.diag(diagonal)
    for i in range(len(diagonal)):
        for j in range(i):
            both = steps[:, i] + steps[:, j]
            joint = (f(x + both) - value) + (f(x - both) - value)
            hessian[i, j] = hessian[j, i] = (joint - diagonal[i] - diagonal[j]) / 2
    return hessian
