"""Cross-validation of the elastic net's alpha and l1_ratio."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.threads import max_threads
from fastreg._parameters import ParameterError, check_integer, check_number, check_penalties
from fastreg._types import Floats, Indices
from fastreg.solvers._folds import Fold, choose_penalty
from fastreg.solvers._input import Data
from fastreg.solvers._lasso.elastic_net import ElasticNetFit, gather_targets
from fastreg.solvers._lasso.moments import Moments
from fastreg.solvers._lasso.problem import PathFit, Problem, prefers_gram, require_path_memory
from fastreg.solvers._progress import Advance, progress

_SPARE_BYTES = 2**28  # for the folds in hand at one time, unless the threads need more
_SCORED_ROWS = 2**16  # at a time


@dataclass(slots=True, eq=False)
class Selection:
    fit: ElasticNetFit  # to all the rows, at the chosen alpha
    l1_ratio: float
    alphas: Floats  # ratios x alphas
    errors: Floats  # ratios x alphas x folds


def as_alphas(alphas: Any, p: int) -> int | Floats:
    """The size of an automatic grid, or the given alphas from the largest down."""
    if isinstance(alphas, Integral):
        count = check_integer("alphas", alphas)
        require_path_memory(count, p)
        return count
    values = check_penalties("alphas", list(alphas) if np.iterable(alphas) else alphas)
    require_path_memory(len(values), p)
    return np.sort(values)[::-1].copy()


def count_alphas(alphas: int | Floats) -> int:
    return alphas if isinstance(alphas, int) else len(alphas)


def alpha_grids(problem: Problem, alphas: int | Floats, eps: Any, l1_ratios: Floats) -> Floats:
    """A row of alphas for each ratio."""
    eps = check_number("eps", eps, 0, 1, exclude_low=True)
    if isinstance(alphas, int):
        return problem.alpha_grids(alphas, eps, l1_ratios)
    return np.tile(alphas, (len(l1_ratios), 1))


def cross_validate(
    data: Data,
    folds: list[Fold],
    alphas: int | Floats,
    eps: Any,
    l1_ratios: Floats,
    rule: str,
    settings: tuple[Any, ...],
    verbose: Any,
) -> Selection:
    """Choose by mean squared test error. `settings` are the arguments of a Problem."""
    _check_weights(data, folds)
    n, p, count = data.design.n, data.design.p, count_alphas(alphas)
    tall = prefers_gram(data.design, count)
    pairs: Iterator[tuple[Any, Any]]
    if tall and 8 * len(folds) * p * p <= max(_SPARE_BYTES, 2 * n * p) and _is_partition(folds, n):
        parts = [_moments_of_rows(data, test) for _, test in folds]
        whole = Problem(sum(parts[1:], parts[0]), *settings)
        pairs = zip(_complements(parts, None), parts, strict=True)
    else:
        whole = Problem.of(data, count, *settings)
        pairs = (
            (Moments.of(data.take(train)) if tall else data.take(train), data.take(test))
            for train, test in folds
        )
    grids = alpha_grids(whole, alphas, eps, l1_ratios)

    entries = data.design.source.nnz * 6 if data.design.is_sparse else n * p
    fold_bytes = 8 * grids.size * p + (16 * p * p if tall else 2 * entries)
    batch = max_threads() * max(1, _SPARE_BYTES // fold_bytes // max_threads())
    errors: list[Floats] = []
    with progress(grids.size * len(folds), verbose, "Cross-validation") as advance:
        while some := list(islice(pairs, batch)):
            errors += _test_errors(some, grids, l1_ratios, settings, advance)
    table = np.stack(errors, axis=-1)

    best = int(np.argmin(table.mean(axis=2).min(axis=1)))
    alpha = grids[best, choose_penalty(table[best], grids[best], rule)]
    fit = whole.solve(np.array([alpha]), l1_ratios[best])
    whole.refine(data, fit, alpha, l1_ratios[best], 0)
    return Selection(gather_targets([fit], [alpha], False), l1_ratios[best], grids, table)


def _check_weights(data: Data, folds: list[Fold]) -> None:
    for k, fold in enumerate(folds):
        for rows, role in zip(fold, ("training", "test"), strict=True):
            if data.weights is not None and not data.weights[rows].any():
                raise ParameterError(
                    f"The {role} rows of fold {k} of cv all have zero sample_weight. Drop the "
                    "rows without weight, or shuffle the folds."
                )


def _is_partition(folds: list[Fold], n: int) -> bool:
    """Whether each row is tested once, and trained on once in each other fold."""
    if len(folds) < 2 or any(len(train) + len(test) != n for train, test in folds):
        return False
    tested = np.zeros(n, bool)
    for train, test in folds:
        used = np.zeros(n, bool)
        used[train] = used[test] = tested[test] = True
        if not used.all():
            return False
    return bool(tested.all()) and sum(len(test) for _, test in folds) == n


def _moments_of_rows(data: Data, rows: Indices) -> Moments:
    X = data.design.source
    if isinstance(X, np.ndarray) and data.design.rows is None and (np.diff(rows) == 1).all():
        run = slice(rows[0], rows[-1] + 1)  # which is read faster than a list of rows
        part = Data(X[run], data.y[run], None if data.weights is None else data.weights[run])
    else:
        part = data.take(rows)
    try:
        return Moments.of(part)
    except ValueError:
        raise data.not_finite() from None  # with the row's number in the whole


def _complements(parts: list[Moments], outside: Moments | None) -> Iterator[Moments | None]:
    """For each part, the sum of the others and `outside`. Subtracting would lose digits."""
    if len(parts) == 1:
        yield outside
        return
    halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    for half, other in (halves, halves[::-1]):
        rest = sum(other[1:], other[0])
        yield from _complements(half, rest if outside is None else rest + outside)


def _test_errors(
    pairs: list[tuple[Any, Any]],
    grids: Floats,
    l1_ratios: Floats,
    settings: tuple[Any, ...],
    advance: Advance,
) -> list[Floats]:
    """For each (train, test) pair, the errors by ratio and alpha."""
    problems = [Problem(train, *settings) for train, _ in pairs]
    paths = [
        [problem.path(grid, ratio) for grid, ratio in zip(grids, l1_ratios, strict=True)]
        for problem in problems
    ]
    problems[0].trace([path for row in paths for path in row], advance)
    return [
        np.array([_mean_squared_errors(test, problem.result(path)) for path in row])
        for (_, test), problem, row in zip(pairs, problems, paths, strict=True)
    ]


def _mean_squared_errors(test: Data | Moments, fit: PathFit) -> Floats:
    if isinstance(test, Moments):
        return test.mean_squared_errors(fit.coefs, fit.intercepts)
    weights = np.ones(test.design.n) if test.weights is None else test.weights
    total = np.zeros(len(fit.coefs))
    for start in range(0, test.design.n, _SCORED_ROWS):
        rows = np.arange(start, min(start + _SCORED_ROWS, test.design.n))
        errors, _ = products.predict(test.design.take(rows), fit.coefs, fit.intercepts)
        errors -= test.y[rows, None]
        total += np.einsum("ik,ik,i->k", errors, errors, weights[rows])
    return total / weights.sum()
