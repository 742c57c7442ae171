"""From a checked generalised linear model to its optimum, whatever stands in the way.

A usual fit is one run of the kernel. The modules for the other cases are loaded when one arises.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastreg._kernels.design import Design
from fastreg._kernels.threads import NotFiniteError
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.problem import GlmFit, GlmProblem
from fastreg.solvers._result import LinearFit

# Relative pivots of the Hessian below which the rank and the basis need a closer look. Newton's
# method corrects the errors of its own solves, but nothing corrects those of a covariance.
_LEAST_PIVOT = 1e-8
_LEAST_PIVOT_FOR_INFERENCE = 1e-6
_FEW_ROWS, _MANY_ELEMENTS = 800, 20_000
_MOST_RESCORED, _CANCELLATION = 500, 1e4
_ABSENT_INTERCEPT = -700.0  # about the least whose exponential is not zero


def fit_glm(
    problem: GlmProblem, start: LinearFit | None = None, minimum_norm: bool = False
) -> GlmFit:
    """Fit, without warnings: the result says what is doubtful.

    Aliased columns get zero, or with `minimum_norm` their share of the shortest solution. Only the
    `coef` and `intercept` of `start` are read, and a poor start is dropped.
    """
    family, data = problem.family, problem.data
    if not data.y.flags.c_contiguous:
        data.y = np.ascontiguousarray(data.y)
    if problem.k == 1:
        family.check_response(data.y, data.weights, problem.fit_intercept)
    elif problem.fit_intercept:
        present = np.bincount(data.y.astype(np.intp), data.weights, problem.k) > 0
        if not present.all():
            return _fit_present_classes(problem, present, minimum_norm)
    if family.name == "negative_binomial" and family.theta is None:
        from fastreg.solvers._glm.negative_binomial import fit_with_theta

        return fit_with_theta(problem, start, partial(_fit, minimum_norm=minimum_norm))
    return _fit(problem, start, minimum_norm)


def _fit_present_classes(problem: GlmProblem, present: Any, minimum_norm: bool) -> GlmFit:
    """A class without weight, as in some cross-validation folds, gets probability zero."""
    k = int(present.sum())
    if k < 2 or problem.inference:
        raise ValueError(
            f"Only {k} of the {problem.k} classes in y have rows with weight. Give weight to more "
            "than one class, and drop those that have none."
        )
    codes = np.maximum(np.cumsum(present) - 1.0, 0)
    fewer = problem.with_response(lambda y, _: codes[y.astype(np.intp)])
    fit = _fit(replace(fewer, k=k), None, minimum_norm)
    coef = np.zeros((problem.k, problem.data.design.p))
    intercept = np.full(problem.k, _ABSENT_INTERCEPT)
    coef[present], intercept[present] = fit.coef, fit.intercept
    return replace(fit, coef=coef, intercept=intercept)


def _on_few_rows(problem: GlmProblem) -> GlmProblem:
    """The problem in the basis of its rows, if finding that costs less than the passes it saves."""
    design, l2 = problem.data.design, problem.l2
    if design.p < 2 * design.n or l2 is None or problem.l1 is not None or problem.inference:
        return problem
    if not isinstance(design, Design) or design.is_sparse or not 0 < l2.min() <= l2.max() < np.inf:
        return problem
    if design.n > _FEW_ROWS * problem.k**0.5 or design.n * design.p * problem.k < _MANY_ELEMENTS:
        return problem
    from fastreg.solvers._glm.basis import kernel_basis

    # Along a path only the strength changes, so that one basis serves.
    shape, known = l2 / l2[0], problem.rows_basis
    if not (known and known[0] is design and np.allclose(known[1], shape, 1e-14, 0)):
        problem.rows_basis = known = design, shape, kernel_basis(problem, shape)
    basis = known[2] and replace(known[2], l2=np.full(design.n, l2[0]))
    return replace(problem, basis=basis)


def _terms_cancel(problem: GlmProblem, fit: GlmFit) -> bool:
    """Whether an L1 fit rests on columns so nearly dependent that its Hessians lost most digits."""
    design = problem.data.design
    if not (fit.converged and problem.k == 1 and isinstance(design, Design)):
        return False
    if design.p > min(design.n, _MOST_RESCORED) or np.count_nonzero(fit.coef) < 2:
        return False
    rows = design.take(np.arange(0, design.n, design.n // 16 + 1)).toarray()
    terms = (rows - problem.fit_intercept * rows[0]) * fit.coef
    return bool(np.abs(terms).sum() > _CANCELLATION * np.abs(terms.sum(axis=1)).sum())


def _fit(problem: GlmProblem, start: LinearFit | None, minimum_norm: bool) -> GlmFit:
    least_pivot = _LEAST_PIVOT_FOR_INFERENCE if problem.inference else _LEAST_PIVOT
    fit = _optimum(_on_few_rows(problem), start, least_pivot)
    if fit is not None and problem.l1 is not None and _terms_cancel(problem, fit):
        from fastreg.solvers._glm.collinear import rescore

        return rescore(problem, fit)
    if fit is not None:
        return fit
    from fastreg.solvers._glm.rank import regularise

    problem, null_vectors = regularise(problem, least_pivot)
    fit = _optimum(problem, None if null_vectors else start, 0.0)
    assert fit is not None
    fit.aliased = tuple(int(vector.columns[-1]) for vector in null_vectors)
    if minimum_norm and null_vectors:
        from fastreg.solvers._linear.minimum_norm import shorten

        intercept = np.array(fit.intercept, ndmin=1)
        shorten(np.atleast_2d(fit.coef), intercept, null_vectors, None)
        fit.intercept = intercept if problem.k > 1 else float(intercept[0])
    return fit


def _optimum(problem: GlmProblem, start: LinearFit | None, least_pivot: float) -> GlmFit | None:
    fit = problem.run(start, least_pivot)
    if fit is not None and (problem.family.name, problem.family.link) == ("binomial", "cauchit"):
        # In its long tails the Hessian vanishes unnoticed. Separation does not depend on the link.
        twin = _optimum(replace(problem, family=as_family("binomial"), inference=False), None, 0.0)
        if twin and twin.separated:
            fit.separated, fit.infinite_intercept = twin.separated, twin.infinite_intercept
            return replace(fit, converged=False, outcome="diverging")
    if fit is None or fit.converged:
        return fit
    from fastreg.solvers._glm.bounds import approach_boundary, start_elsewhere
    from fastreg.solvers._glm.separation import follow_divergence

    if fit.outcome == "bad start":
        fit = start_elsewhere(problem, least_pivot)
    if fit is not None and fit.outcome == "stalled" and problem.family.is_bounded:
        fit = approach_boundary(problem, fit)
    if fit is not None and fit.outcome == "diverging":
        try:
            fit = follow_divergence(problem, fit)
        except NotFiniteError:
            raise problem.data.not_finite() from None
    return fit
