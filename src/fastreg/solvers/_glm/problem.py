"""A generalised linear model as the kernel takes it, and one run of the kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.glm import fit as kernel
from fastreg._kernels.threads import NotFiniteError
from fastreg._limits import physical_memory, require_memory
from fastreg._types import Floats
from fastreg.solvers._glm.families import Family
from fastreg.solvers._input import Data
from fastreg.solvers._linear.factorization import Factorization, factorize
from fastreg.solvers._result import LinearFit

# Distances to the optimum, in standard errors. For a small problem, another step costs nothing.
_TOLERANCE = 1e-7
_SMALL_TOLERANCE = 1e-10
_SMALL_ELEMENTS = 32768


@dataclass(slots=True, eq=False)
class GlmFit(LinearFit):
    """The result of `glm`.

    Attributes
    ----------
    coef, intercept : on the scale of the link; a row and a value per class for the multinomial.
    converged : whether the optimum was reached. False if there is no finite one.
    n_iter : the number of Newton steps that had a new Hessian.
    deviance : the weighted sum of the unit deviances.
    family : with its `link`, and the negative binomial's `theta`.
    theta_se : the standard error of an estimated `theta`.
    aliased : the columns that depend on those before them.
    separated : the columns whose coefficients are infinite at the optimum, fastest growing first.
    infinite_intercept : whether the intercept grows with them.
    on_boundary : whether some fitted means are at the edge of the family's range, which a link
        such as the binomial's log can reach.
    classes : the multinomial's sorted labels.
    """

    deviance: float = nan
    family: Family = field(kw_only=True)
    outcome: str = field(default="converged", repr=False)
    # On request: the linear predictors, offset included, and A with A·Aᵀ the inverse of the Fisher
    # information at dispersion one. Its rows are the intercepts (zero rows if there are none), then
    # the coefficients, class by class. Aliased columns and the first class have zero rows.
    eta: Any = field(default=None, repr=False)
    covariance_root: Any = field(default=None, repr=False)
    theta_se: float = nan
    aliased: tuple[int, ...] = ()
    separated: tuple[int, ...] = ()
    infinite_intercept: bool = False
    on_boundary: bool = False
    classes: Any = None


@dataclass(slots=True, eq=False)
class GlmProblem:
    """Minimise deviance / 2 + Σ l1·|b| + ½·Σ l2·b², where l1 and l2 have a value per column.

    `data.y` is contiguous and in range. For the multinomial it holds codes from 0 to k - 1; other
    families have k = 1. An infinite l2 holds its column at zero. `inference` asks for the fit's
    `eta` and `covariance_root`. `tolerance` can only tighten the default.
    """

    data: Data
    family: Family
    fit_intercept: bool = True
    offset: Floats | None = None
    k: int = 1
    l1: Floats | None = None
    l2: Floats | None = None
    inference: bool = False
    max_iter: int = 100
    tolerance: float = _TOLERANCE
    basis: Any = None  # a better-conditioned form of the problem, which `run` then solves
    columns: Any = None  # the ColumnSolver of the last wide L1 run, which the next one resumes
    rows_basis: Any = None  # likewise for wide L2 runs: (design, l2 up to a factor, Basis or None)

    def free_columns(self) -> Any:
        """Which columns have no penalty."""
        free = np.ones(self.data.design.p, bool)
        for strength in (self.l1, self.l2):
            if strength is not None:
                free &= strength == 0
        return free

    def can_diverge(self) -> bool:
        strength = self.l2 if self.l1 is None else self.l1
        return strength is None or int(np.count_nonzero(strength)) < len(strength)

    def predictors(self, fit: LinearFit) -> Floats:
        eta = products.predict(self.data.design, fit.coef, fit.intercept)[0]
        return eta if self.offset is None else eta + self.offset

    # Code that needs the rows goes through the next methods, which Dask's partitions also have.

    def add_up(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """task(problem, *arguments), whose results can be added over parts of the rows."""
        return task(self, *arguments)

    def with_response(self, change: Callable[..., Floats]) -> "GlmProblem":
        """The problem whose y is change(y, offset), row by row."""
        return replace(self, data=self.data.with_y(change(self.data.y, self.offset)))

    def factorize(self, penalty: Floats | None) -> Factorization:
        return factorize(self.data, self.fit_intercept, penalty)

    def can_transform(self) -> bool:
        return 8 * self.data.design.n * self.data.design.p < physical_memory() / 16

    def transformed(self, transform: Callable[[Design], Floats], p: int) -> Design:
        """The design whose p columns are transform(design), row by row."""
        return Design(transform(self.data.design), self.data.design.n, p)

    def working_tolerance(self) -> float:
        design = self.data.design
        if design.n * design.p <= _SMALL_ELEMENTS:
            return min(self.tolerance, _SMALL_TOLERANCE)
        # The distance is that of all parameters together.
        return min(self.tolerance, _TOLERANCE) * max(1.0, self.k * design.p / 20) ** 0.5

    def run(self, start: LinearFit | None, least_pivot: float = 0.0, watch: bool = True) -> Any:
        """The kernel's GlmFit, or None if the first Hessian has a pivot below `least_pivot`.

        With `watch`, it stops at signs of an infinite optimum.
        """
        if self.basis is not None:
            return self.basis.run(self, start, watch)
        data, k = self.data, self.k
        if self.inference:
            size = k * (data.design.p + 1)
            what = f"The covariance of {size:,} coefficients"
            require_memory(48.0 * size * size, what, "Use fewer columns.")
        x = None if start is None else np.append(start.intercept, start.coef)
        watch = watch and self.can_diverge()
        try:
            return self._solve(x, least_pivot, watch)
        except NotFiniteError:
            raise data.not_finite() from None

    def _solve(self, x: Floats | None, least_pivot: float, watch: bool) -> GlmFit | None:
        data, k = self.data, self.k
        if self.l1 is not None and not self.inference and kernel.suits_columns(data.design, k):
            return self._run_by_columns(x, watch)
        result = kernel.solve(
            data.design,
            data.y,
            data.weights,
            self.offset,
            self.family.code,
            k,
            self.fit_intercept,
            self.l1,
            self.l2,
            x,
            self.working_tolerance(),
            self.max_iter,
            least_pivot,
            watch,
            self.inference,
        )
        return None if result is None else self._unpack(*result)

    def _run_by_columns(self, x: Floats | None, watch: bool) -> GlmFit:
        from fastreg._kernels.glm.proximal import ColumnSolver

        data, k, solver, eta = self.data, self.k, self.columns, None
        if not (solver and solver.design is data.design and solver.k == k):
            self.columns = solver = ColumnSolver(data.design, data.weights, k, self.fit_intercept)
        if x is not None and not solver.is_at(x):
            x[:k] *= self.fit_intercept
            eta = products.predict(data.design, x[k:].reshape(k, -1), x[:k])[0].T
        family, limits = self.family.code, (self.working_tolerance(), self.max_iter, watch)
        return self._unpack(
            *solver.solve(data.y, self.offset, family, self.l1, self.l2, x, eta, *limits)
        )

    def _unpack(
        self, x: Floats, code: int, n_iter: int, loss: float, eta: Any = None, root: Any = None
    ) -> GlmFit:
        k = self.k
        coef, intercept = (x[1:], float(x[0])) if k == 1 else (x[k:].reshape(k, -1), x[:k])
        if k > 1:
            x[:k] -= x[:k].mean()
        outcome = kernel.OUTCOMES[code]
        if eta is not None:
            eta = eta[0] if k == 1 else eta.T
        converged = outcome == "converged"
        return GlmFit(
            coef, intercept, converged, n_iter, 2 * loss, outcome, eta, root, family=self.family
        )
