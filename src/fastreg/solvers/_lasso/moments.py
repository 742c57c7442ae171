"""Means and cross-products of [X Y], which can be added up over folds, batches or partitions."""

from dataclasses import dataclass

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg._kernels.lasso import elastic_net
from fastreg._kernels.threads import NotFiniteError
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._input import Data


@dataclass(eq=False)
class Moments:
    """All that a squared-error loss needs to know of some rows.

    The first `p` columns are X's, and the others Y's. Their means are shift + excess, in two parts
    so that large offsets cost no digits. `scatter` is the symmetric matrix of weighted
    cross-products about the means, and `weight` the sum of the weights.
    """

    p: int
    weight: float
    shift: Floats
    excess: Floats
    scatter: Floats

    @classmethod
    def of(cls, data: Data) -> "Moments":
        """From one pass over the data."""
        p = data.design.p
        require_memory(24.0 * p * p, f"The cross-products of {p:,} columns", "Use fewer columns.")
        try:
            return cls(p, *elastic_net.moments(data.design, data.y, data.weights))
        except NotFiniteError:
            raise data.not_finite() from None

    @property
    def means(self) -> Floats:
        return self.shift + self.excess

    def __add__(self, other: "Moments") -> "Moments":
        # Chan, Golub and LeVeque (1983). Nothing is subtracted, so a constant stays exactly one.
        weight = self.weight + other.weight
        distance = (other.shift - self.shift) + (other.excess - self.excess)
        root = distance * np.sqrt(self.weight / weight * other.weight)
        scatter = np.multiply.outer(root, root)
        scatter += self.scatter
        scatter += other.scatter
        excess = self.excess + distance * (other.weight / weight)
        return Moments(self.p, weight, self.shift, excess, scatter)

    def gram(self, centred: bool) -> Floats:
        """The cross-products about the means, or else about zero."""
        if centred:
            return self.scatter
        root = self.means * np.sqrt(self.weight)
        return self.scatter + np.multiply.outer(root, root)

    def mean_squared_errors(self, coefs: Floats, intercepts: Floats) -> Floats:
        """The weighted mean of (y - intercept - X·coef)² for each row of coefs; y is one column."""
        mixtures = np.column_stack([-coefs, np.ones(len(coefs))])
        size = len(self.scatter)
        spread, _ = products.predict(Design(self.scatter, size, size), mixtures, 0.0)
        variances = np.einsum("jk,kj->k", spread, mixtures) / self.weight
        biases = np.einsum("kj,j->k", mixtures, self.means) - intercepts
        return np.maximum(variances, 0) + biases**2
