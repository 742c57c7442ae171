"""A least-squares loss made ready for coordinate descent, and its paths."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._kernels.design import Design
from fastreg._kernels.lasso.elastic_net import Columns, Path, trace
from fastreg._kernels.threads import NotFiniteError
from fastreg._limits import require_memory
from fastreg._parameters import ParameterError
from fastreg._types import Floats
from fastreg.exceptions import ConvergenceWarning, warn
from fastreg.solvers._input import OVERFLOW, Data, total_weight
from fastreg.solvers._lasso.moments import Moments
from fastreg.solvers._lasso.penalty import ColumnPenalties
from fastreg.solvers._linear.factorization import Factorization, factorize
from fastreg.solvers._linear.totals import Totals
from fastreg.solvers._progress import Advance

_SOUND_PIVOT = 1e-6  # above it, a Gram matrix leaves some eight digits or more


@dataclass(slots=True, eq=False)
class PathFit:
    """A value, or a row of coefficients, for each alpha."""

    coefs: Floats
    intercepts: Floats
    gaps: Floats
    n_iter: Floats
    converged: bool
    least_pivots: Floats  # small where the selected columns are nearly dependent


def prefers_gram(design: Design, n_fits: int) -> bool:
    """Whether all the cross-products cost less than those of the columns that the fits use."""
    n, p = design.n, design.p
    if p <= 64:
        return True
    if design.is_sparse:
        return p <= min(n, 1000 if n_fits > 1 else 300)
    if n_fits > 4:
        return p <= min(n, 8000)
    return p <= min(n, 256) or p <= min(n / 100, 512)


class Problem:
    """Σw(y - intercept - X·coef)² / 2Σw for each target, from the rows or from their Moments."""

    def __init__(
        self,
        source: Data | Moments,
        fit_intercept: bool,
        penalties: ColumnPenalties,
        max_iter: int,
    ) -> None:
        self.max_iter, variance = max_iter, None
        self._loss: Columns | Floats
        self.moments = source if isinstance(source, Moments) else None
        if isinstance(source, Moments):
            self.p, self.n_targets = source.p, len(source.shift) - source.p
            self.weight, self._loss = source.weight, source.gram(fit_intercept)
            self._data, self._means = None, source.means if fit_intercept else None
            if penalties.standardize:
                variance = source.scatter.diagonal()[: self.p] / self.weight
        else:
            self.p, self.n_targets = source.design.p, source.y.size // source.design.n
            self.weight = total_weight(source)
            self._data, self._means = source, None
            if not np.isfinite(source.y).all():
                raise source.not_finite()
            try:
                self._loss = Columns(source.design, source.weights, fit_intercept)
            except NotFiniteError:
                raise source.not_finite() from None
            if penalties.standardize:
                variance = self._loss.variance()
        self.terms = penalties.terms(variance)

    @classmethod
    def of(cls, data: Data, n_fits: int, *settings: Any) -> "Problem":
        """In the form that suits the shape of the data."""
        return cls(Moments.of(data) if prefers_gram(data.design, n_fits) else data, *settings)

    def path(
        self, alphas: Floats | None, l1_ratio: float, start: Floats | None = None, target: int = 0
    ) -> Path:
        """A path for `trace`, after which `result` reads it."""
        y: Floats | int = self.p + target
        if self._data is not None:
            y = np.ascontiguousarray(self._data.y.reshape(-1, self.n_targets)[:, target])
        l1, l2 = self.weight * l1_ratio, self.weight * (1 - l1_ratio)
        return Path(self._loss, y, self.p, alphas, l1, l2, self.terms, start, self.max_iter)

    def result(self, path: Path, target: int = 0) -> PathFit:
        """The fits of a traced path. Warns if any of them ran out of iterations."""
        outcomes = path.outcomes
        intercepts, gaps, converged = outcomes[:, 0], outcomes[:, 1] / self.weight, outcomes[:, 3]
        if self._means is not None:
            fitted_means = np.einsum("kj,j->k", path.coefs, self._means[: self.p])
            intercepts = self._means[self.p + target] - fitted_means
        if failed := converged.tolist().count(0.0):
            where = f" at {failed} of {len(gaps)} alphas" if len(gaps) > 1 else ""
            warn(
                f"Objective did not converge in max_iter={self.max_iter} iterations{where}. The "
                f"remaining duality gap is {gaps.max():.3g}. Raise max_iter, or the penalty.",
                ConvergenceWarning,
            )
        return PathFit(path.coefs, intercepts, gaps, outcomes[:, 2], not failed, outcomes[:, 4])

    def solve(
        self,
        alphas: Floats,
        l1_ratio: float,
        start: Floats | None = None,
        target: int = 0,
        advance: Advance = None,
    ) -> PathFit:
        """The fits at these alphas, in order."""
        path = self.path(alphas, l1_ratio, start, target)
        self.trace([path], advance)
        return self.result(path, target)

    def refine(
        self, source: Data | Totals, fit: PathFit, alpha: float, l1_ratio: float, target: int
    ) -> None:
        """Win back the digits of one fit that the Gram matrix of `source` has cost it."""
        if fit.least_pivots[0] > _SOUND_PIVOT or not fit.converged or self._data is not None:
            return
        from fastreg.solvers._lasso.factored import polish

        if isinstance(source, Totals):
            factors = Factorization.of(source.solve(None, self._means is not None))
        else:
            factors = factorize(source, self._means is not None)
        l1, l2, lower, upper = (
            default if term is None else term
            for term, default in zip(self.terms, (1.0, 1.0, -np.inf, np.inf), strict=True)
        )
        l1, l2 = self.weight * alpha * l1_ratio * l1, self.weight * alpha * (1 - l1_ratio) * l2
        fit.coefs[0], fit.intercepts[0] = polish(
            factors, target, fit.coefs[0], l1, l2, lower, upper
        )

    def trace(self, paths: list[Path], advance: Advance = None) -> None:
        try:
            trace(paths, advance)
        except NotFiniteError:
            raise ValueError(OVERFLOW) from None

    def largest_lasso_alpha(self, target: int = 0) -> float:
        """The least alpha·l1_ratio at which every penalised coefficient is zero."""
        path = self.path(None, 1.0, None, target)
        self.trace([path])
        return float(path.largest_l1 / self.weight)

    def alpha_grids(self, count: int, eps: float, l1_ratios: Floats) -> Floats:
        """For each ratio, `count` alphas from the largest useful one down to eps times that."""
        if not l1_ratios.all():
            raise ParameterError(
                "Automatic alpha grid generation is not supported for l1_ratio=0, where no alpha "
                "sets every coefficient to zero. Pass the values as alphas."
            )
        largest = self.largest_lasso_alpha()
        if largest == 0:  # every alpha gives the same fit
            return np.full((len(l1_ratios), count), np.finfo(np.float64).resolution)
        return np.multiply.outer(largest / l1_ratios, eps ** np.linspace(0, 1, count))


def require_path_memory(n_alphas: int, p: int) -> None:
    require_memory(
        8.0 * n_alphas * (p + 8),
        f"A path of {n_alphas:,} alphas and {p:,} columns",
        "Use fewer alphas.",
    )
