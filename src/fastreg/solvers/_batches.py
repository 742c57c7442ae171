"""Some of the rows of a fit: a batch, or a partition. Unlike the whole, it may have no weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._kernels import columns
from fastreg._kernels.design import Design
from fastreg._types import Floats
from fastreg.solvers._input import Data, as_row_values, as_weights


def batch_weights(sample_weight: Any, n: int) -> Floats | None:
    """As `as_weights`, but they may be None, or all zero."""
    if sample_weight is None:
        return None
    weights = as_row_values(sample_weight, n, "sample_weight")
    return as_weights(weights, n) if weights.any() else weights


def weigh_batch(data: Data, sample_weight: Any) -> bool:
    """Give the batch its weights, and say whether any is positive. Its values must be finite."""
    data.weights = batch_weights(sample_weight, data.design.n)
    if data.weights is None or data.weights.any():
        return True
    data.require_finite()
    return False


@dataclass(eq=False)
class ColumnMoments:
    """Σw, and each column's weighted mean and variance. Those of different rows can be added."""

    weight: float
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, design: Design, weights: Floats | None) -> "ColumnMoments | None":
        """None if no row has weight."""
        weight = design.n if weights is None else weights.sum()
        return cls(weight, *columns.moments(design, weights)) if weight else None

    def __add__(self, other: "ColumnMoments") -> "ColumnMoments":
        weight, distance = self.weight + other.weight, other.mean - self.mean
        mine, theirs = self.weight / weight, other.weight / weight
        variance = mine * self.variance + theirs * other.variance + mine * theirs * distance**2
        return ColumnMoments(weight, self.mean + theirs * distance, variance)

    def spread(self, centred: bool) -> Floats:
        """The root mean square about the mean, or else about zero."""
        return np.sqrt(self.variance if centred else self.variance + self.mean**2)
