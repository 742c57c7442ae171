"""Which predictions a fit with aliased columns determines."""

import numpy as np

from fastreg._kernels import products
from fastreg._kernels.design import Design
from fastreg.solvers._linear.factorization import Factorization


def count_outside_span(factors: Factorization, design: Design) -> int:
    """How many rows break a linear relation that held among the factored columns."""
    R, lead = factors.R, len(factors.R) - design.p
    spread = np.linalg.norm(R[:, lead:], axis=0) / (R[0, 0] if lead else np.sqrt(design.n))
    allowed = 1e-7 * spread + 1e-13 * np.abs(factors.shift)
    # One generic combination of the relations stands for them all.
    mix = np.random.default_rng(0).uniform(1, 2, len(factors.null_vectors))
    probe, start = np.zeros(design.p), 0.0
    for share, (columns, values, intercept, _) in zip(mix, factors.null_vectors, strict=True):
        scale = share / (np.abs(values) @ allowed[columns] or 1e-100)
        probe[columns] += scale * values
        start += scale * intercept
    return int(np.count_nonzero(np.abs(products.predict(design, probe, start)[0]) > mix.sum()))
