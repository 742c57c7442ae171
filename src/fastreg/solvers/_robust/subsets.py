"""Random subsets of the rows and their least-squares fits, for RANSAC and Theil-Sen."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from fastreg._kernels.robust.spanning import complete_subsets, survey
from fastreg._kernels.robust.subsets import fit_subsets
from fastreg._parameters import ParameterError
from fastreg._types import Floats, Indices, Mask
from fastreg.solvers._input import Data
from fastreg.solvers._linear.least_squares import fit_ridge

LARGE_SUBSET = 30_000  # values; from here on the general solver is the faster
MOST_COMPLETED_COLUMNS = 1000  # completing costs p³ without BLAS

_idle: list[np.random.RandomState] = []  # making one costs more than a small fit; seeding does not


@contextmanager
def random_bits(random_state: Any) -> Iterator[np.random.BitGenerator]:
    """The stream of bits that scikit-learn would use for `random_state`, or a Generator's."""
    if random_state is None or random_state is np.random:
        yield np.random.mtrand.get_bit_generator()
    elif isinstance(random_state, np.random.RandomState):
        yield random_state._bit_generator
    elif isinstance(random_state, np.random.Generator):
        yield random_state.bit_generator
    elif isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        try:
            state = _idle.pop()
        except IndexError:
            state = np.random.RandomState()
        state.seed(int(random_state))
        yield state._bit_generator
        _idle.append(state)
    else:
        raise ParameterError(
            "random_state must be None, an integer from 0 to 2**32 - 1, a RandomState or a "
            f"Generator, but it is {random_state!r}."
        )


class SubsetFitter:
    """Fits subsets of one data set. A subset is singular if its rank is below that of X."""

    def __init__(self, data: Data, fit_intercept: bool) -> None:
        self.data, self.fit_intercept = data, fit_intercept
        self.aliased = np.zeros(data.design.p, bool)
        self._pool: Indices | None = None
        self._scanned = False

    def _fit(self, subsets: Indices) -> tuple[Floats, Floats, Mask]:
        data, size = self.data, subsets.shape[1]
        # The general solver is slow on singular subsets, and nearly square ones mostly are.
        singular = self._pool is not None and size <= 2 * data.design.p
        if (
            size * data.design.p > LARGE_SUBSET and not singular
        ) or size < data.design.p + self.fit_intercept:
            return self._fit_each(subsets)
        return fit_subsets(
            data.design, data.y, data.weights, self.fit_intercept, subsets, self.aliased
        )

    def _fit_each(self, subsets: Indices) -> tuple[Floats, Floats, Mask]:
        """By the general solver. Subsets too short or too wide to complete count as regular."""
        data, (count, size), p = self.data, subsets.shape, self.data.design.p
        if not self._scanned:
            data.require_finite()
            self._scanned = True
        coef, intercept = np.empty((count, data.y[0].size, p)), np.empty((count, data.y[0].size))
        ranks = np.empty(count)
        for s, rows in enumerate(subsets):
            fit = fit_ridge(data.take(rows), 0.0, self.fit_intercept)
            coef[s], intercept[s] = fit.coef, fit.intercept
            ranks[s] = p if fit.rank is None else fit.rank
        completable = p + self.fit_intercept <= size and p <= MOST_COMPLETED_COLUMNS
        return coef, intercept, (ranks < p - self.aliased.sum()) & completable

    def fit(self, subsets: Indices, complete: bool = True) -> tuple[Floats, Floats, Mask]:
        """(coef, intercept, singular); coef is subsets x targets x p.

        With `complete`, a singular subset trades its redundant rows for ones that make it regular.
        """
        design = self.data.design
        if self._pool is None and len(subsets) > 1 and subsets.shape[1] * design.p > LARGE_SUBSET:
            self.fit(subsets[:1], complete=False)  # to learn whether subsets are singular
        coef, intercept, singular = self._fit(subsets)
        if not singular.any():
            return coef, intercept, singular
        again = np.flatnonzero(singular)
        if self._pool is None:
            self.aliased, self._pool = survey(design, self.fit_intercept, subsets[again[0]])
            if self.aliased.any():
                return self.fit(subsets, complete)
        if complete:
            subsets = subsets[again]
            complete_subsets(design, self.fit_intercept, subsets, self.aliased, self._pool)
            coef[again], intercept[again], singular[again] = self._fit(subsets)
        return coef, intercept, singular
