"""What the linear solvers return."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from fastreg._saving import Saved
from fastreg._types import Floats


@dataclass(slots=True, eq=False)
class LinearFit(Saved):
    """A fitted linear predictor.

    Attributes
    ----------
    coef : one value per column of X; with several targets, a row per target.
    intercept : a number, or one per target; zero without `fit_intercept`.
    converged : whether the optimum was reached.
    n_iter : the number of iterations; 1 for a direct solve.
    """

    coef: Floats
    intercept: Any
    converged: bool = True
    n_iter: int = 1

    def for_targets(self, y: Floats) -> Self:
        """Drop the axis of targets, which the fit has, if y has none."""
        return self if y.ndim == 2 else self.only_target()

    def only_target(self) -> Self:
        self.coef, self.intercept = self.coef[0], float(self.intercept[0])
        return self


class RidgePath(NamedTuple):
    """The result of `ridge_path`: (alphas, coefs, intercepts).

    `coefs` is p x alphas and `intercepts` has one per alpha. Several targets add a first axis.
    """

    alphas: Floats
    coefs: Floats
    intercepts: Floats


class LogisticPath(NamedTuple):
    """The result of `logistic_path`: (Cs, coefs, intercepts).

    `coefs` is p x Cs and `intercepts` has one per C. More than two classes add a first axis.
    """

    Cs: Floats
    coefs: Floats
    intercepts: Floats


RidgePath.__module__ = LogisticPath.__module__ = "fastreg.solvers"
