"""Sandwich covariances, as R's sandwich package defines them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._parameters import check_choice, check_integer
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.models._formula_fit import ratio

if TYPE_CHECKING:
    from fastreg.models._regression import RegressionFit

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "newey-west")
_SPELLINGS = {kind.lower(): kind for kind in KINDS} | {"hac": "newey-west", "clustered": "cluster"}


def covariance_kind(kind: Any, cluster: Any, lags: Any) -> str:
    """One of KINDS. `cluster` or `lags` alone is enough to choose."""
    if isinstance(kind, str):
        kind = _SPELLINGS.get(kind.lower().replace("_", "-"), kind)
    check_choice("kind", kind, KINDS)
    for name, given, wanted in ("cluster", cluster, "cluster"), ("lags", lags, "newey-west"):
        if given is not None and kind not in ("classical", wanted):
            raise ValueError(f"{name}= belongs to kind={wanted!r}, but the kind is {kind!r}.")
        kind = kind if given is None else wanted
    if kind == "cluster" and cluster is None:
        raise ValueError("Clustered errors need cluster=, a column's name or a group for each row.")
    return kind


def sandwich(fit: "RegressionFit", kind: str, cluster: Any, lags: Any) -> tuple[Floats, str]:
    """The covariance of the coefficients, and its description."""
    scores, factor, lag_weights = fit._scores(), 1.0, np.empty(0)
    label = f"heteroscedasticity-consistent ({kind})"
    if kind == "HC1":
        factor = ratio(fit.nobs, fit.df_resid)
    elif kind in ("HC2", "HC3"):
        scores = scores / _unexplained_shares(fit, kind) ** (0.5 if kind == "HC2" else 1)
    rows = fit._bread.whitened(fit._design, scores)
    if kind == "cluster":
        membership, n_groups = _membership(fit, cluster)
        rows = rows.combined(lambda part: membership @ part)
        factor = n_groups / (n_groups - 1) * fit._cluster_correction()
        label = f"clustered, in {n_groups:,} groups"
    elif kind == "newey-west":
        rows, lags = rows.combined(fit._counted), _lags(lags, fit.nobs)
        lag_weights = 1 - np.arange(1, lags + 1) / (lags + 1)
        label = f"Newey-West, with {lags} lag(s)"
    root = fit._bread.unshifted()
    covariance = root @ rows.gram(lag_weights) @ root.T
    return (covariance + covariance.T) * (factor / 2), label


def _unexplained_shares(fit: "RegressionFit", kind: str) -> Floats:
    shares = 1 - fit._leverage
    if n_exact := np.count_nonzero(shares == 0):
        warn(
            f"{n_exact} row(s) have leverage 1, as with a level that occurs once. They add nothing "
            f"to {kind}, so it understates the errors of the coefficients that rest on them."
        )
    return np.where(shares == 0, np.inf, shares)


def _membership(fit: "RegressionFit", cluster: Any) -> tuple[Any, int]:
    from scipy.sparse import csc_array

    codes, _ = fit._frame.groups(cluster)
    n_groups = int(np.count_nonzero(np.bincount(fit._counted(codes))))
    if n_groups < 2:
        raise ValueError("cluster has a single group. Clustered errors need two or more.")
    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1))), n_groups


def _lags(lags: Any, n: int) -> int:
    if lags is None:
        return min(int(4 * (n / 100) ** (2 / 9)), n - 1)
    if check_integer("lags", lags, 0) >= n:
        raise ValueError(f"lags is {lags}, but must be less than the {n} fitted rows.")
    return int(lags)
