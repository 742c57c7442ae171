"""The spatial median: the place whose distances to a set of points have the least sum."""

import numpy as np
from scipy.linalg.lapack import dposv

from fastreg._kernels.design import Design
from fastreg._kernels.robust.spatial_median import distance_sums
from fastreg._kernels.threads import serial_blas
from fastreg._types import Floats
from fastreg.solvers._order import median_in_place

TOUCHING = 1e-12  # in units of the points' median distance
FARTHEST = 1e100
IMBALANCE = 1e-11  # the mean of the unit vectors towards the points, at an optimum


def spatial_median(points: Floats, max_iter: int) -> tuple[Floats, int, bool]:
    """(median, iterations, converged) of the columns of `points`, which it overwrites."""
    m = len(points)
    start = median_in_place(points.copy())
    points -= start[:, None]
    unit = median_in_place(np.abs(points).max(axis=0))
    if m == 1 or unit == 0:  # in the second case, more than half of the points coincide
        return start, 1, True
    with np.errstate(over="ignore"):
        points /= unit
    points.clip(-FARTHEST, FARTHEST, out=points)
    with serial_blas(m > 48):
        place, n_iter, converged = _descend(points, max_iter)
    return start + unit * place, n_iter, converged


def _descend(points: Floats, max_iter: int) -> tuple[Floats, int, bool]:
    """Newton's method, damped towards Weiszfeld's step whenever a step gains nothing.

    The sum has a kink at each point, where the optimum may lie. So the nearest point is tried
    after a failure, and is optimal if the pull of the others is no more than its multiplicity
    (Vardi and Zhang, 2000).
    """
    m, n = points.shape
    design, place = Design(points.T, n, m), np.zeros(m)
    distances, trial_distances = np.empty((2, n))
    _, touched, weight, pull, bend = distance_sums(design, place, place, TOUCHING, distances)
    damping, tried, failed = 0.01, set(), False
    for n_iter in range(max_iter + 1):
        force = np.sqrt(pull @ pull)
        if force <= touched + IMBALANCE * n:
            return place, max(n_iter, 1), True
        if n_iter == max_iter:
            break
        if failed and (nearest := int(distances.argmin())) not in tried:
            tried.add(nearest)
            step, stiffness = points[:, nearest] - place, 0.0
        else:
            hessian = (1 + damping) * weight * np.eye(m) - bend
            step = dposv(hessian, pull)[1]
            stiffness = (step @ pull) / (step @ step) / weight
            step *= 1 - touched / force
            if np.abs(step).max() <= TOUCHING / 10 * max(1, np.abs(place).max()):
                return place, n_iter + 1, True
        gain, *sums = distance_sums(design, place + step, step, TOUCHING, trial_distances)
        failed = not gain > 0
        if failed:
            damping += 3 * stiffness  # quarters the step
        else:
            place, damping = place + step, max(damping / 16, 1e-13)
            touched, weight, pull, bend = sums  # type: ignore[assignment]
            distances, trial_distances = trial_distances, distances
    return place, max_iter, False
