"""Generalised linear models on Dask partitions.

One pass surveys the rows. After that the usual fit runs on the client, with its Newton loop, rank
rule and test for separation, and each of its sums is added up over the partitions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, cast

import numpy as np

from fastreg._kernels.design import Design
from fastreg._kernels.glm import partitions as glm_partitions
from fastreg._kernels.glm.fit import OUTCOMES
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._batches import ColumnMoments, batch_weights
from fastreg.solvers._conversion import as_design
from fastreg.solvers._glm.classes import find_classes, require_two_classes
from fastreg.solvers._glm.families import Family
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data, as_response, as_row_values
from fastreg.solvers._linear.factorization import Factorization
from fastreg.solvers._linear.totals import Totals
from fastreg.solvers._partitions import Partitions, add

_MEDIAN_ROWS = 7
_PILOT_ROWS = 50  # for each parameter
_PILOT_STEPS = 12
_PILOT_PIVOT = 1e-6
_SLAB_ELEMENTS = 2**20  # sparse partitions are made dense this much at a time


@dataclass(eq=False)
class PartitionedDesign:
    """The shape of X, a shift near its medians, and any change that tasks make to its columns."""

    n: int
    p: int
    shift: Floats
    transform: Callable[[Design], Floats] | None = None

    def take(self, rows: Any) -> Design:
        raise ValueError(
            "No valid start was found for this link, and the search for one needs the rows in "
            "memory. Fit an intercept, check the offset, or use the log link."
        )


@dataclass(eq=False)
class PartitionedData:
    """Stands in for Data. Its few rows have the range, weight and mean of each partition's y.

    For classes they have the weight of each class instead. The `changes` made to them so far are
    repeated on the real responses by each task.
    """

    partitions: Partitions
    design: PartitionedDesign
    labels: list[Any] | None
    y: Floats
    weights: Floats
    offset: Floats | None
    heaviest: int  # the place of the partition with the most weight
    share: float  # that it has of all weight
    changes: tuple[Callable[..., Floats], ...] = ()

    def add_up(self, task: Callable[[Data, Floats | None], Any]) -> Any:
        """The sum of task(data, offset) over dense parts of the rows."""
        return self.partitions.add_up(partial(_on_parts, task, self.design.transform, self.changes))

    def problem(self, family: Family, fit_intercept: bool, k: int) -> "PartitionedProblem":
        self.design.shift *= fit_intercept
        return PartitionedProblem(cast(Data, self), family, fit_intercept, self.offset, k)

    def variances(self) -> Floats:
        return self.add_up(_moments).variance

    def require_finite(self) -> None:
        """The survey has seen to that."""

    def not_finite(self) -> ValueError:
        return ValueError("X holds values so large that their squares overflow. Rescale them.")


class PartitionedProblem(GlmProblem):
    """A GlmProblem on PartitionedData, without inference."""

    __slots__ = ()
    data: Any

    def add_up(self, task: Callable[..., Any], *arguments: Any) -> Any:
        settings = self.family, self.fit_intercept, self.k
        return self.data.add_up(partial(_on_problem, task, settings, arguments))

    def with_response(self, change: Callable[..., Floats]) -> GlmProblem:
        y, changes = change(self.data.y, self.offset), (*self.data.changes, change)
        return replace(self, data=replace(self.data, y=y, changes=changes))

    def factorize(self, penalty: Floats | None) -> Factorization:
        return Factorization.of(self.data.add_up(_totals).solve(penalty, self.fit_intercept))

    def can_transform(self) -> bool:
        return True  # each pass does it afresh, so that it takes no lasting memory

    def transformed(self, transform: Callable[[Design], Floats], p: int) -> Any:
        return PartitionedDesign(self.data.design.n, p, np.zeros(p), transform)

    def _solve(self, x: Floats | None, least_pivot: float, watch: bool) -> Any:
        size = self.k * (self.data.design.p + 1)
        what = f"A fit of {size:,} coefficients on Dask partitions"
        require_memory(160.0 * size * size, what, "Use fewer columns, or data in memory.")
        pilot = self._pilot(size) if x is None else None
        solve = partial(glm_partitions.solve, self, self.data.design.shift)
        result = solve(x if pilot is None else pilot, least_pivot, watch)
        if pilot is not None and result is not None and OUTCOMES[result[1]] == "stalled":
            result = solve(None, least_pivot, watch)
        return None if result is None else self._unpack(*result)

    def _pilot(self, size: int) -> Floats | None:
        """A start from a fit to one partition, on its worker. It saves about half the passes."""
        data = self.data
        if self.family.is_bounded or data.share * data.design.n < _PILOT_ROWS * size:
            return None
        one = replace(self, data=replace(data, partitions=data.partitions.only(data.heaviest)))
        l1, l2 = (None if v is None else data.share * v for v in (self.l1, self.l2))
        starts = one.add_up(_fit_alone, l1, l2)
        return starts[0] if starts else None


def _fit_alone(problem: GlmProblem, l1: Floats | None, l2: Floats | None) -> list[Floats]:
    """The parameters that fit these rows, unless they determine none well."""
    try:
        fit = replace(problem, l1=l1, l2=l2, max_iter=_PILOT_STEPS).run(None, _PILOT_PIVOT)
    except ValueError:  # whatever is wrong with all the rows, the whole fit will say
        return []
    return [np.append(fit.intercept, fit.coef)] if fit is not None and fit.converged else []


def _on_problem(task: Any, settings: tuple, arguments: tuple, data: Data, offset: Any) -> Any:
    family, fit_intercept, k = settings
    return task(GlmProblem(data, family, fit_intercept, offset, k), *arguments)


def _moments(data: Data, offset: Any) -> ColumnMoments | None:
    return ColumnMoments.of(data.design, data.weights)


def _totals(data: Data, offset: Any) -> Totals:
    return Totals.of(data)


def _slabs(design: Design) -> Iterator[tuple[Design, slice]]:
    """Dense rows, whose sums have the same layout and shift in every partition."""
    if not design.is_sparse:
        yield design, slice(None)
        return
    rows, step = design.source.tocsr(), max(_SLAB_ELEMENTS // design.p, design.p)
    for start in range(0, design.n, step):
        yield as_design(rows[start : start + step].toarray()), slice(start, start + step)


def _on_parts(task: Any, transform: Any, changes: tuple, X: Any, *values: Any) -> Any:
    def on_slab(design: Design, rows: slice) -> Any:
        y, weights, offset = (None if v is None else v[rows] for v in values)
        if weights is not None and not weights.any():
            return None
        for change in changes:
            y = change(y, offset)
        data = Data(design if transform is None else transform(design), y)
        data.weights = weights
        return task(data, offset)

    return reduce(add, (on_slab(*slab) for slab in _slabs(as_design(X))))


@dataclass(eq=False)
class _Survey:
    """Of one partition: rows that stand for its own, and typical values of its columns."""

    n: int
    y: Any
    weights: Floats
    offset: float
    medians: Floats | None


def _survey(family: Family | None, X: Any, y: Any, sample_weight: Any, offset: Any) -> _Survey:
    """Check a partition's rows, and describe them. Without a family, y holds classes."""
    if family is None:
        values, y = find_classes(y)
    data = Data(X, y)
    y, n = np.ascontiguousarray(data.y), data.design.n
    data.require_finite()
    offset = None if offset is None else as_row_values(offset, n, "offset")
    if family is not None:
        family.check_response(y, None, False)
    weights = batch_weights(sample_weight, n)
    rows = np.arange(n) if weights is None else np.flatnonzero(weights)
    if family is None:
        shares = np.bincount(y.astype(np.intp), weights, len(values)).astype(np.float64)
    else:
        values, shares = _extremes(y if weights is None else y[rows], weights, rows)
    if not len(rows):
        return _Survey(n, values, shares, 0.0, None)
    sample = data.design.take(rows[np.arange(_MEDIAN_ROWS) * len(rows) // _MEDIAN_ROWS]).toarray()
    level = 0.0 if offset is None else np.average(offset, weights=weights)
    return _Survey(n, values, shares, level, np.median(sample, axis=0))


def _extremes(y: Floats, weights: Floats | None, rows: Any) -> tuple[Floats, Floats]:
    """The least and the greatest y, with weights that keep the total weight and the mean."""
    if not len(y):
        return np.empty(0), np.empty(0)
    weights = None if weights is None else weights[rows]
    low, high, weight = y.min(), y.max(), len(y) if weights is None else weights.sum()
    upper = np.average(y - low, weights=weights) / (high - low) if high > low else 0.5
    return np.array([low, high]), weight * np.array([1 - upper, upper])


def _convert(
    classes: Any, factors: Floats | None, y: Any, sample_weight: Any, offset: Any
) -> tuple:
    """A partition's values as the kernel takes them. `factors` are the weights of the classes."""
    n = len(y)
    weights = batch_weights(sample_weight, n)
    if classes is not None:
        present, y = find_classes(y)
        if len(present) < len(classes):
            y = np.searchsorted(classes, present)[y.astype(np.intp)]
    if factors is not None:
        weights = factors[y.astype(np.intp)] * (1 if weights is None else weights)
    offset = None if offset is None else as_row_values(offset, n, "offset")
    return np.ascontiguousarray(as_response(y, n)), weights, offset


def survey_partitions(
    X: Any,
    y: Any,
    sample_weight: Any,
    offset: Any,
    family: Family | None,
    weigh_classes: Callable[[Any, Any], Floats] | None = None,
) -> tuple[Any, Any]:
    """The PartitionedData of a family's responses and None; without a family, also the classes.

    weigh_classes(classes, their total weights) gives a factor for the weights in each class.
    """
    partitions = Partitions(X, y=y, sample_weight=sample_weight, offset=offset)
    if partitions.lengths:
        partitions.keep(sum(partitions.lengths))
    by_place = partitions.gather(partial(_survey, family))
    surveys = list(by_place.values())
    y, weights = (
        np.concatenate([s.y for s in surveys]),
        np.concatenate([s.weights for s in surveys]),
    )
    classes = factors = None
    if family is None:
        classes, y = find_classes(y)
        require_two_classes(classes)
        if weigh_classes is not None:
            factors = weigh_classes(classes, np.bincount(y.astype(np.intp), weights))
            weights = weights * factors[y.astype(np.intp)]
    if not weights.any():
        raise ValueError("Every weight is zero. Give at least one row a non-zero weight.")
    if offset is not None:
        offset = np.repeat([s.offset for s in surveys], [len(s.y) for s in surveys])

    shift = np.median([s.medians for s in surveys if s.medians is not None], axis=0)
    design = PartitionedDesign(sum(s.n for s in surveys), partitions.p, shift)
    partitions.convert_values(partial(_convert, classes, factors))
    partitions.keep(design.n)
    owners = np.repeat(list(by_place), [len(s.y) for s in surveys])
    totals = np.bincount(owners, weights)
    heaviest = int(totals.argmax()), totals.max() / totals.sum()
    data = PartitionedData(partitions, design, partitions.labels, y, weights, offset, *heaviest)
    return data, classes
