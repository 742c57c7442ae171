"""Polynomial features."""

import sys
from collections import Counter
from importlib import import_module
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from fastreg._limits import require_memory
from fastreg._parameters import ParameterError, check_choice, check_flag
from fastreg._types import Indices
from fastreg.estimators._base import Estimator
from fastreg.solvers._conversion import as_design, column_labels, is_sparse
from fastreg.solvers._curves.polynomial import HIGHEST_DEGREE, Terms, expand
from fastreg.solvers._input import locate_not_finite

_CONTAINERS = ("default", "pandas", "polars")


def _degree_range(degree: Any) -> tuple[int, int]:
    if isinstance(degree, Integral) and int(degree) >= 0:
        return 0, int(degree)
    if not (hasattr(degree, "__len__") and np.shape(degree) == (2,)):
        raise ParameterError(
            f"degree must be a non-negative int or tuple (min_degree, max_degree), got {degree!r}."
        )
    low, high = degree
    if not (all(isinstance(end, Integral) for end in degree) and 0 <= low <= high):
        raise ParameterError(
            "degree=(min_degree, max_degree) must be non-negative integers that fulfil "
            f"min_degree <= max_degree, got {degree!r}."
        )
    return int(low), int(high)


class PolynomialFeatures(Estimator):
    """All products of the columns up to a degree: [a, b] becomes [1, a, b, a², ab, b²].

    The result is float64 whatever X holds, so integers never wrap and the powers of float32 values
    keep their digits. Sparse input gives sparse output.

    Parameters
    ----------
    degree : the highest degree, or (lowest, highest).
    interaction_only : leave out the products in which a column appears twice.
    include_bias : start with a column of ones.
    order : "C" or "F", the memory layout of dense output.

    Attributes
    ----------
    n_output_features_ : the number of products.
    powers_ : a row for each product, with the exponent of each input column.
    """

    def __init__(
        self,
        degree: Any = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: Literal["C", "F"] = "C",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.order = order

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the columns of X. y is ignored."""
        design, labels = as_design(X), column_labels(X)
        low, high = _degree_range(self.degree)
        distinct = check_flag("interaction_only", self.interaction_only)
        bias = check_flag("include_bias", self.include_bias)
        check_choice("order", self.order, ("C", "F"))
        if high == 0 and not bias:
            what = "degree" if np.ndim(self.degree) == 0 else "both min_degree and max_degree"
            raise ParameterError(
                f"Setting {what} to zero and include_bias to False would result in an empty "
                "output array."
            )
        high = min(high, design.p) if distinct else high
        if high > HIGHEST_DEGREE:
            raise ParameterError(f"degree must be at most {HIGHEST_DEGREE:,}, but it is {high:,}.")
        terms = Terms(min(max(low, 1), high + 1), high, distinct, bias)
        width = terms.width(design.p)
        if width > sys.maxsize:
            size = width if width < 10**100 else "over 1e100"
            raise ValueError(
                f"The output that would result from the current configuration would have {size} "
                "features which is too large to be indexed. Lower the degree, or pass fewer "
                "columns."
            )
        if error := locate_not_finite(design, labels):
            raise error
        self._terms: tuple[Any, ...] = tuple(terms)
        self.n_output_features_ = width
        self._record_columns(design.p, labels)
        return self

    def transform(self, X: Any) -> Any:
        """The products for each row of X, in the container chosen with `set_output`."""
        design, container = self._prediction_design(X), self._container()
        if design.is_sparse and container != "default":
            raise ValueError(
                f"{container.title()} output does not support sparse data. Pass X.toarray(), or "
                "call set_output(transform='default')."
            )
        out = expand(design, Terms(*self._terms), column_labels(X), self.order)
        if design.is_sparse:
            from scipy import sparse

            out = sparse.csr_matrix(out) if isinstance(X, sparse.spmatrix) else out
            return out.tocsc() if is_sparse(X) and X.format == "csc" else out
        if container == "default":
            return out
        library, names = import_module(container), self.get_feature_names_out()
        if container == "polars":
            return library.DataFrame(out, schema=names.tolist(), orient="row")
        index = X.index if isinstance(X, library.DataFrame) else None
        return library.DataFrame(out, index=index, columns=names, copy=False)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X).transform(X)

    def _factors(self, bytes_each: int, what: str) -> Any:
        what = f"The {what} of {self.n_output_features_:,} polynomial features"
        require_memory(float(bytes_each) * self.n_output_features_, what, "Lower the degree.")
        return Terms(*self._terms).factors(self.n_features_in_)

    @property
    def powers_(self) -> Indices:
        self._check_fitted()
        terms = self._factors(8 * self.n_features_in_, "exponents")
        powers = np.zeros((self.n_output_features_, self.n_features_in_), np.intp)
        for row, factors in zip(powers, terms, strict=True):
            for j in factors:
                row[j] += 1
        return powers

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as "a^2 b", from `input_features`, the fitted names, or else x0, x1, …"""
        self._check_fitted()
        names = fitted = self.__dict__.get("feature_names_in_")
        if input_features is not None:
            names = list(input_features)
            if fitted is not None and names != fitted.tolist():
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(names) != self.n_features_in_:
                raise ValueError(
                    "input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(names)}."
                )
        elif names is None:
            names = [f"x{j}" for j in range(self.n_features_in_)]

        def spell(factors: tuple[int, ...]) -> str:
            powers = Counter(factors).items()
            return " ".join(f"{names[j]}^{k}" if k > 1 else f"{names[j]}" for j, k in powers)

        return np.array([spell(f) if f else "1" for f in self._factors(80, "names")], dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return "pandas" or "polars" frames, or by "default" arrays."""
        if transform is not None:
            choice = check_choice("transform", transform, _CONTAINERS)
            self._sklearn_output_config = {"transform": choice}
        return self

    def _container(self) -> str:
        if "_sklearn_output_config" in self.__dict__:
            return self._sklearn_output_config["transform"]
        sklearn = sys.modules.get("sklearn")
        choice = sklearn.get_config()["transform_output"] if sklearn else "default"
        return check_choice("transform_output", choice, _CONTAINERS)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags
