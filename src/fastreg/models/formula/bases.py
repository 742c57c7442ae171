"""Polynomial and spline bases, equal to R's column by column.

Each function's `memory` is empty at the fit and keeps what prediction must reuse.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from fastreg._types import Floats
from fastreg.models.formula.values import Matrix, Value, numbers

Memory = dict[str, Any]
MAX_BASIS = 1000


def observed(x: Value) -> Floats:
    """The values that are not missing, from which a transform learns."""
    x = numbers(x)
    if not np.isfinite(x).all():
        x = x[~np.isnan(x)]
        if np.isinf(x).any():
            raise ValueError("it is given infinite values. Drop those rows")
    if not len(x):
        raise ValueError("it is given no values that are not missing")
    return x


def count(value: Value | int, name: str, limit: int = MAX_BASIS) -> int:
    """An argument that must be one positive whole number."""
    given = [value] if isinstance(value, int) else numbers(value)
    if len(given) != 1 or not 1 <= given[0] <= limit or given[0] % 1:
        raise ValueError(f"{name} must be one whole number from 1 to {limit}")
    return int(given[0])


def flag(value: Value | bool) -> bool:
    """An argument that must be TRUE or FALSE."""
    if isinstance(value, bool):
        return value
    given = numbers(value)
    if len(given) != 1 or np.isnan(given[0]):
        raise ValueError("an argument that must be TRUE or FALSE is neither")
    return bool(given[0])


def _numbered(columns: Floats) -> Matrix:
    return Matrix(columns, tuple(str(j + 1) for j in range(columns.shape[1])))


def _orthonormal(x: Floats, degree: int, memory: Memory) -> Floats:
    """Polynomials by b[k+1] p[k+1] = (x - a[k]) p[k] - b[k] p[k-1], with a and b learnt once."""
    if learning := not memory:
        memory.update(centre=float(x.mean()), a=[], b=[float(np.sqrt(len(x)))])
    x, a, b = x - memory["centre"], memory["a"], memory["b"]
    basis = np.empty((degree, len(x)))
    previous, current = np.zeros(len(x)), np.full(len(x), 1 / b[0])
    for k in range(degree):
        if learning:
            a.append(float(np.einsum("i,i,i", x, current, current)))
        following = (x - a[k]) * current - b[k] * previous
        if learning:
            b.append(float(np.sqrt(np.einsum("i,i", following, following))))
        previous, current = current, np.divide(following, b[k + 1], out=basis[k])
    return basis.T


def _polynomials(memory: Memory, x: Floats, order: int, raw: bool) -> Floats:
    if raw:
        return np.array([x**k for k in range(1, order + 1)]).T
    if not memory:
        known = observed(x)
        if len(np.unique(known[:1000])) <= order and len(np.unique(known)) <= order:
            raise ValueError("the degree must be less than the number of distinct values")
        basis = _orthonormal(known, order, memory)
        if len(known) == len(x):
            return basis
    return _orthonormal(x, order, memory)


def poly(
    memory: Memory, x: Value, *others: Value, degree: Value | None = None, raw: Value | bool = False
) -> Matrix:
    """Polynomials in one variable or, with `degree` named, their products over several."""
    if degree is None and others:
        degree, others = others[-1], others[:-1]
    order = 1 if degree is None else count(degree, "the degree", 100)
    if math.comb(order + len(others) + 1, order) > MAX_BASIS:
        raise ValueError(f"it has more than {MAX_BASIS} columns")
    each = [
        _polynomials(memory.setdefault(str(j), {}), numbers(variable), order, flag(raw))
        for j, variable in enumerate((x, *others))
    ]
    if not others:
        return _numbered(each[0])
    powers: list[tuple[int, ...]] = [()]
    for _ in each:
        powers = [(*p, k) for k in range(order + 1) for p in powers if sum(p) + k <= order]
    products = [
        math.prod(basis[:, k - 1] for basis, k in zip(each, p, strict=True) if k)
        for p in powers[1:]
    ]
    return Matrix(np.array(products).T, tuple(".".join(map(str, p)) for p in powers[1:]))


@lru_cache(maxsize=32)
def polynomial_contrasts(n_levels: int) -> Matrix:
    """R's `contr.poly`: orthonormal polynomials on equally spaced levels."""
    if n_levels > 95:
        raise ValueError(
            f"{n_levels} ordered levels are too many for polynomial contrasts. "
            "Use factor(..., ordered = FALSE)"
        )
    x = np.linspace(-1, 1, n_levels)
    basis = np.full((n_levels, n_levels), n_levels**-0.5)
    for k in range(1, n_levels):
        column = x * basis[:, k - 1]
        for _ in range(2):  # at degrees near the number of points a short recurrence drifts
            column -= basis[:, :k] @ (column @ basis[:, :k])
        basis[:, k] = column / np.linalg.norm(column)
    suffixes = (".L", ".Q", ".C", *(f"^{k}" for k in range(4, n_levels)))
    return Matrix(basis[:, 1:], suffixes[: n_levels - 1])


def _place_knots(
    memory: Memory, x: Floats, df: Any, df_without_knots: int, knots: Any, boundary: Any
) -> None:
    known = observed(x)
    ends = np.array([known.min(), known.max()]) if boundary is None else np.sort(observed(boundary))
    if len(ends) != 2 or ends[0] == ends[1]:
        raise ValueError("a spline needs two different boundary knots, so its variable must vary")
    inner: Any = np.empty(0) if knots is None else np.sort(observed(knots))
    if knots is None and df is not None and (n_inner := count(df, "df") - df_without_knots) > 0:
        inside = observed(known[(known >= ends[0]) & (known <= ends[1])])
        inner = np.quantile(inside, np.linspace(0, 1, n_inner + 2)[1:-1])
        for end in ends:  # a quantile on the boundary moves an eighth of the way to the next knot
            if (tied := inner == end).any():
                if tied.all():
                    raise ValueError("every knot falls on the boundary. Give knots = c(...)")
                gaps = inner[~tied] - end
                inner[tied] += gaps[np.abs(gaps).argmin()] / 8
    if len(inner) and (inner[0] < ends[0] or inner[-1] > ends[1]):
        raise ValueError(f"the knots must lie between {ends[0]:g} and {ends[1]:g}")
    memory.update(inner=inner, ends=ends)


def _b_splines(memory: Memory, degree: int, intercept: bool) -> Any:
    """The basis as a function of x. Beyond the boundary the outer polynomials continue."""
    from scipy.interpolate import BSpline

    knots = np.sort(np.concatenate([np.repeat(memory["ends"], degree + 1), memory["inner"]]))
    identity = np.eye(len(knots) - degree - 1)
    return BSpline(knots, identity if intercept else identity[:, 1:], degree)


def bs(
    memory: Memory,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | int = 3,
    intercept: Value | bool = False,
    Boundary_knots: Value | None = None,
) -> Matrix:
    x, order, intercept = numbers(x), count(degree, "the degree", 20), flag(intercept)
    if not memory:
        _place_knots(memory, x, df, order + intercept, knots, Boundary_knots)
    return _numbered(_b_splines(memory, order, intercept)(x))


def ns(
    memory: Memory,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | bool = False,
    Boundary_knots: Value | None = None,
) -> Matrix:
    x, intercept = numbers(x), flag(intercept)
    if not memory:
        _place_knots(memory, x, df, 1 + intercept, knots, Boundary_knots)
    spline, ends = _b_splines(memory, 3, intercept), memory["ends"]
    # Natural splines are the combinations with no curvature at either end, and go on straight.
    natural = np.linalg.qr(spline(ends, nu=2).T, mode="complete").Q[:, 2:]
    spline = type(spline)(spline.t, spline.c @ natural, 3)
    nearest = np.clip(x, *ends)
    basis = spline(nearest)
    if (outside := x != nearest).any():
        basis[outside] += (x - nearest)[outside, None] * spline(nearest[outside], nu=1)
    return _numbered(basis)
