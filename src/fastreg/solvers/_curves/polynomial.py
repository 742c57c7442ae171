"""Polynomial expansion of dense and sparse rows."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement
from math import comb, log2
from typing import Any, Literal, NamedTuple

import numpy as np

from fastreg._kernels.curves import monomials
from fastreg._kernels.design import Design
from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.solvers._input import locate_not_finite

HIGHEST_DEGREE = 2_000  # by then the powers of any value outside ±(0.7, 1.4) leave float64's range
_REMEDY = "Lower the degree, or pass fewer columns or rows."


class Terms(NamedTuple):
    """Products of `low` ≥ 1 to `high` columns, all different if `distinct`; first a 1 if `bias`."""

    low: int
    high: int
    distinct: bool
    bias: bool

    def width(self, p: int) -> int:
        if self.distinct:
            return self.bias + sum(comb(p, d) for d in range(self.low, min(self.high, p) + 1))
        return self.bias + comb(p + self.high, p) - comb(p + self.low - 1, p)

    def factors(self, p: int) -> Iterator[tuple[int, ...]]:
        """The columns multiplied in each term."""
        choose = combinations if self.distinct else combinations_with_replacement
        for degree in [0] * self.bias + list(range(self.low, self.high + 1)):
            yield from choose(range(p), degree)


def expand(
    design: Design, terms: Terms, labels: list[Any] | None = None, order: Literal["C", "F"] = "C"
) -> Any:
    """The terms of each row in float64: an array, or a CSR array if the design is sparse."""
    if design.is_sparse:
        out = _expand_sparse(design.source.tocsr(), terms)
        values, surely_finite = out.data, False
    else:
        shape = design.n, terms.width(design.p)
        what = f"A polynomial expansion to {shape[0]:,} rows and {shape[1]:,} columns"
        require_memory(8.0 * shape[0] * shape[1], what, _REMEDY)
        values = out = np.empty(shape, order=order)
        squares = monomials.expand_dense(design, *terms, out)
        surely_finite = log2(squares + 1) * terms.high < 2000
    if not surely_finite:
        if error := locate_not_finite(design, labels):
            raise error
        if not np.isfinite(values).all():
            raise ValueError(
                f"Products of degree {terms.high} of the values in X overflow. Rescale X, or lower "
                "the degree."
            )
    return out


def _expand_sparse(X: Any, terms: Terms) -> Any:
    from scipy.sparse import csr_array

    lengths = np.diff(X.indptr)
    frequency = np.bincount(lengths)
    counts = {m: terms.width(m) for m in np.flatnonzero(frequency).tolist()}
    size = sum(count * int(frequency[m]) for m, count in counts.items())
    require_memory(20.0 * size, f"A polynomial expansion to {size:,} stored values", _REMEDY)
    frequency[list(counts)] = list(counts.values())
    indptr = np.concatenate([[0], np.cumsum(frequency[lengths])], dtype=np.int64)
    values: Floats = np.empty(size)
    indices = np.empty(size, np.int64)
    source = np.ascontiguousarray(X.data), X.indices.astype(np.int64), X.indptr.astype(np.int64)
    monomials.expand_sparse(X.shape[1], *terms, *source, values, indices, indptr)
    shape = X.shape[0], terms.width(X.shape[1])
    index = np.int32 if max(size, *shape) < 2**31 else np.int64
    return csr_array(
        (values, indices.astype(index, copy=False), indptr.astype(index, copy=False)), shape=shape
    )
