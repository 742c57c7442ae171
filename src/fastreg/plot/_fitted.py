"""One view of estimators, pipelines and formula models."""

from typing import Any, NamedTuple

import numpy as np

from fastreg._types import Floats
from fastreg.estimators._base import Estimator
from fastreg.models._formula_fit import FormulaFit
from fastreg.models.formula.columns import read_column
from fastreg.models.formula.evaluation import Evaluator
from fastreg.models.formula.rows import named_error
from fastreg.models.formula.tables import Table, is_table
from fastreg.models.formula.values import Categorical, Matrix, conform, labels_of, logical, numbers
from fastreg.solvers._conversion import is_sparse
from fastreg.solvers._glm.families import Family


class Response(NamedTuple):
    name: str
    values: Floats
    """Numbers, or the position of each row's class; NaN where missing."""


class Fitted:
    """A fit of any kind.

    Attributes
    ----------
    model : what the user passed.
    final : the last step of a pipeline, or else `model`.
    names : the columns that it needs, or None if it goes by position.
    classes : the names of its classes, or None for a regression.
    """

    def __init__(self, model: Any) -> None:
        self.model = self.final = model
        self._transformers = []
        while hasattr(self.final, "steps") and not isinstance(self.final, FormulaFit):
            self._transformers += [self.final[:-1]] if len(self.final) > 1 else []
            self.final = self.final[-1]
        if isinstance(model, type) or not hasattr(self.final, "predict"):
            raise TypeError(
                "fit must be a fitted estimator, a pipeline or a formula model, "
                f"not {type(model).__name__}."
            )
        if isinstance(self.final, Estimator):
            self.final._check_fitted()
        self.is_formula = isinstance(model, FormulaFit)
        names: Any = getattr(model, "feature_names_in_", None)
        classes: Any = getattr(self.final, "classes_", None)
        if self.is_formula:
            names, classes = model._frame.predictors(), getattr(model, "classes", None)
            if self.family is not None and self.family.name == "binomial":
                classes = model.response_levels or [0, 1]
        self.names = None if names is None else list(names)
        self.classes = None if classes is None else list(map(str, classes))
        self._labels = classes
        if self.family and len(classes or ()) > 2:  # as in R's glm
            self.classes = [classes[0], f"not {classes[0]}"]

    @property
    def title(self) -> str:
        return self.model.formula if self.is_formula else type(self.final).__name__

    @property
    def family(self) -> Family | None:
        """The family of a `glm`, or of a Poisson, Gamma or Tweedie estimator."""
        family = getattr(self.final, "_family", None)
        return family() if callable(family) else family

    def require_classes(self, picture: str) -> list[str]:
        if self.classes is None:
            raise ValueError(
                f"{picture} needs a model of classes, such as LogisticRegression, a binomial glm "
                f"or multinom, but {self.title} predicts numbers. Use curve or residuals."
            )
        return self.classes

    def require_rows(self, X: Any) -> None:
        if X is None and not self.is_formula:
            raise ValueError(f"{self.title} does not keep its rows. Pass X and y.")

    def inputs(self, X: Any, y: Any) -> Any:
        """What to predict from: a table may hold more than an estimator takes, such as y."""
        if self.is_formula or X is None:
            return X
        if not is_table(X):
            is_vector = not is_sparse(X) and np.ndim(X) == 1
            return self.table([np.asarray(X)], X) if is_vector else X
        table = Table.of(X)
        names = self.names or [name for name in table.names if not _is_named(y, name)]
        if names == list(table.names) or not set(names) <= set(table.names):
            return X
        return self.table([np.asarray(table.fetch(table.positions[name])) for name in names], X)

    def table(self, columns: list[Any], like: Any) -> Any:
        """The fit's columns in the form that it was fitted to. `like` is the user's X."""
        if self.names is None or len(self.names) != len(columns):
            return np.column_stack(columns)
        named = dict(zip(self.names, columns, strict=True))
        if isinstance(self.model, Estimator | FormulaFit):
            return named
        if type(like).__module__.startswith("polars"):
            return type(like)(named)
        import pandas

        return pandas.DataFrame(named)

    def features(self, X: Any) -> Any:
        """X as the last step of a pipeline receives it."""
        for transformer in self._transformers:
            X = transformer.transform(X)
        return X

    def feature_names(self) -> Any:
        """The names of `features`, where they are known."""
        names = None
        for transformer in self._transformers:
            try:
                names = transformer.get_feature_names_out(names)
            except AttributeError:  # a step that does not name its output
                return None
        return self.names if names is None else names

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The mean of each row, or with classes a column of probabilities for each."""
        options = {} if offset is None else {"offset": offset}
        if self.is_formula:
            values = self.model.predict(X, **options)
        else:
            method = self.final.predict_proba if self.classes else self.final.predict
            values = np.asarray(method(self.features(X), **options), np.float64)
        if self.classes:
            return values if values.ndim == 2 else np.column_stack([1 - values, values])
        if values.size != len(values):
            raise ValueError(
                f"{self.title} has {values.shape[1]} targets, but a picture shows one. "
                "Fit the target that you want to see."
            )
        return values.ravel()

    def response(self, X: Any, y: Any, n_rows: int) -> Response:
        """`y`; or the column of X that it names; or the left side of the formula."""
        if X is None:
            if y is not None:
                raise ValueError("y belongs to the rows of X. Pass both, or neither.")
            return Response(self.model.response_name, self.model.response)
        is_computed = self.is_formula and self.model._spec.formula.response[0] != "name"
        if is_computed and not self.classes and y is not None:  # is y transformed already?
            raise ValueError(
                f"The response is {self.model.response_name}, which the model computes itself. "
                "Leave y out, and pass as X a table with all the formula's columns."
            )
        if y is None and not (self.is_formula and is_table(X)):
            raise ValueError("y is missing. Pass the response, or the name of its column in X.")
        try:
            if y is None:
                name, spec = self.model.response_name, self.model._spec
                with np.errstate(all="ignore"):
                    value = Evaluator(Table.of(X), dict(spec.state)).variable(spec.formula.response)
            elif isinstance(y, str):
                name, value = y, Table.of(X).column(y)
            else:
                name, value = getattr(y, "name", None), read_column(y)
                if not (name and isinstance(name, str)):
                    name = self.model.response_name if self.is_formula else "y"
            values = self._as_numbers(value)
            if len(values) != n_rows:
                raise ValueError(f"it has {len(values)} rows, but X has {n_rows}")
        except ValueError as error:
            raise named_error("y", error) from None
        return Response(name, values)

    def _as_numbers(self, value: Any) -> Floats:
        if isinstance(value, Matrix) and len(value.suffixes) == 2:  # successes and failures
            with np.errstate(invalid="ignore"):
                return value.values[:, 0] / value.values.sum(axis=1)
        if isinstance(value, Matrix):
            value = value.values.squeeze(1)
        if self._labels is None or (self.is_formula and self._labels == [0, 1]):
            return numbers(value)
        levels: Any = labels_of(read_column(np.asarray(self._labels)))
        if levels == ["0", "1"] and isinstance(value, Categorical) and value.kind == "logical":
            return numbers(value)
        if levels == ["FALSE", "TRUE"] and isinstance(value, np.ndarray):
            value = logical(value != 0, np.isnan(value))
        codes = conform(value, levels, "factor").codes
        return np.where(codes < 0, np.nan, np.minimum(codes, len(self.classes or ()) - 1))

    def target(self, values: Floats) -> Any:
        """The `values` of a response, as an estimator's `fit` takes them."""
        if not np.isfinite(values).all():
            raise ValueError("y has missing values. Pass the rows that the fit was given.")
        return self.final.classes_[values.astype(np.intp)] if self.classes else values

    def as_model(self, X: Any, y: Floats, weights: Any = None, offset: Any = None) -> Any:
        """The `lm` or `glm` that equals this estimator on these rows, or None."""
        estimator = self.final
        if self.is_formula or not hasattr(estimator, "summary") or len(self.classes or ()) > 2:
            return None
        if len(y) <= estimator.n_features_in_ or is_sparse(features := self.features(X)):
            return None
        try:
            return estimator.summary(features, self.target(y), weights, offset)
        except ValueError:  # it is penalised, or was fitted to other rows
            return None


def _is_named(y: Any, name: str) -> bool:
    return isinstance(y, str) and y == name
