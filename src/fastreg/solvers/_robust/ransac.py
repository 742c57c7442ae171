"""RANSAC with least squares as the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastreg._kernels.robust.consensus import count_inliers
from fastreg._parameters import check_choice, check_flag
from fastreg._types import Mask
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge
from fastreg.solvers._order import few_rows
from fastreg.solvers._result import LinearFit
from fastreg.solvers._robust.subsets import SubsetFitter, random_bits
from fastreg.solvers._robust.trials import LOSSES, Trials, inlier_threshold, sample_size

LARGEST_BATCH = 32  # candidates


@dataclass(slots=True, eq=False)
class RansacFit(LinearFit):
    """The result of `ransac`, with a flag per row in `inlier_mask`. `n_iter` counts the trials."""

    inlier_mask: Mask = field(kw_only=True)


def ransac(
    X: Any,
    y: Any,
    *,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    min_samples: float | None = None,
    residual_threshold: float | None = None,
    max_trials: float = 100,
    stop_probability: float = 0.99,
    loss: str = "absolute_error",
    random_state: Any = None,
) -> RansacFit:
    """Least squares on the most rows that a fit to a small random sample agrees with.

    Parameters
    ----------
    X : n x p array, sparse matrix or table.
    y : n values, or a column of them for each target.
    fit_intercept : whether there is an intercept.
    sample_weight : weights for the fits. Rows of zero weight take no part; the others have one
        vote each.
    min_samples : the rows in a sample, as a count or a fraction; by default p + 1.
    residual_threshold : the largest loss of an inlier; by default y's median absolute deviation.
    max_trials : the most samples to draw.
    stop_probability : stop once a sample of inliers only has been drawn with this probability.
    loss : "absolute_error" or "squared_error", added over the targets.
    random_state : a seed, RandomState or Generator.

    Returns
    -------
    A fit with `coef`, `intercept`, `inlier_mask`, and the number of trials as `n_iter`.
    """
    data = Data(X, y, sample_weight, True)
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    squared = check_choice("loss", loss, LOSSES) == "squared_error"
    trials = Trials(max_trials, stop_probability)
    mask = find_inliers(
        data, fit_intercept, min_samples, residual_threshold, squared, trials, random_state
    )
    fit = fit_ridge(data.take(mask), 0.0, fit_intercept)
    return RansacFit(fit.coef, fit.intercept, n_iter=trials.count, inlier_mask=mask)


def find_inliers(
    data: Data,
    fit_intercept: bool,
    min_samples: Any,
    residual_threshold: Any,
    squared: bool,
    trials: Trials,
    random_state: Any,
) -> Mask:
    """The rows that the winner agrees with. Candidates are fitted and scored in batches."""
    voters = data if data.weights is None or data.weights.all() else data.take(data.weights > 0)
    n, p = voters.design.n, voters.design.p
    size = sample_size(min_samples, p + fit_intercept, p, n)
    threshold = inlier_threshold(residual_threshold, voters.y, squared)
    centre = np.sort(voters.y[few_rows(n)].reshape(-1, data.y.size // data.design.n), axis=0)
    centre = np.ascontiguousarray(centre[len(centre) // 2])
    fitter, known_finite = SubsetFitter(voters, fit_intercept), False
    batch = min(2 + p, 8)  # about as many as cost no more than reading X

    with random_bits(random_state) as bits:
        while trials.count < trials.limit:
            count = int(min(batch, trials.limit - trials.count))
            coef, intercept, _ = fitter.fit(trials.draw(bits, n, size, count))
            votes, finite = count_inliers(
                voters.design, voters.y, centre, coef, intercept, squared, threshold,
                trials.n_inliers,
            )  # fmt: skip
            if not (finite or known_finite):
                data.require_finite()
                known_finite = True
            for c, (n_inliers, score) in enumerate(votes):
                if trials.begin():
                    trials.offer(n_inliers, score, (coef, intercept, slice(c, c + 1)))
            batch = min(4 * batch, LARGEST_BATCH)

    coef, intercept, best = trials.winner(p + fit_intercept)
    mask = np.empty(data.design.n, bool)
    _, finite = count_inliers(
        data.design, data.y, centre, coef[best], intercept[best], squared, threshold, 0, mask
    )
    if not (finite or known_finite):
        data.require_finite()
    return mask
