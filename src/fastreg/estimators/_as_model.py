"""An unpenalised estimator, fitted again as one of R's models."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._limits import require_memory
from fastreg._types import Floats
from fastreg.models.formula import ModelFrame, model_frame
from fastreg.models.generalized import GeneralizedLinearModel
from fastreg.models.linear import LinearModel
from fastreg.models.multinomial import MultinomialModel
from fastreg.solvers._conversion import dense_source
from fastreg.solvers._glm.classes import encode_classes
from fastreg.solvers._input import Data, as_row_values

_TWEEDIE_FAMILIES = {0: "gaussian", 1: "quasipoisson", 2: "gamma", 3: "inverse_gaussian"}


def as_model(estimator: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Any:
    name, design = type(estimator).__name__, estimator._prediction_design(X)
    if setting := estimator._penalty_in_use():
        raise ValueError(
            f"Standard errors and tests do not hold for this {name}, which is penalised, "
            f"constrained or reweighted. Fit it with {setting} to get a summary."
        )
    is_classifier = hasattr(estimator, "classes_")
    classes, y = encode_classes(y) if is_classifier else (None, y)
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        raise ValueError("summary describes one target. Fit each column of y on its own.")
    data = Data(X, y, sample_weight)
    data.require_finite()
    given = {} if offset is None else {"offset": as_row_values(offset, design.n, "offset")}
    frame = _frame(data, estimator.fit_intercept, given.get("offset"))
    model: Any
    if classes is not None:
        frame.response = frame.response._replace(kind="factor", levels=tuple(map(str, classes)))
        predicted = estimator.predict_proba(X, **given)
        if len(classes) > 2:
            model = MultinomialModel(frame)
        else:
            model = GeneralizedLinearModel(frame, "binomial", "logit", None, None)
            predicted = predicted[:, 1]
    else:
        model, predicted = _regression(estimator, frame), estimator.predict(X, **given)
    if model.converged and not _agrees(model, predicted):
        raise ValueError(
            f"This {name} is not the fit to this X and y. Pass the data, weights and offset that "
            "`fit` was given, and fit it again after changing a parameter."
        )
    return model


def _frame(data: Data, intercept: bool, offset: Floats | None) -> ModelFrame:
    design = data.design
    require_memory(16.0 * design.n * design.p, "A summary", "Use fewer columns, or a formula.")
    X: Any = dense_source(design)
    if data.labels is not None and len(set(map(str, data.labels))) == design.p:
        X = dict(zip(data.labels, np.asarray(X, np.float64).T, strict=True))
    frame = model_frame(X, data.y, data.weights, offset)
    return frame.with_formula(replace(frame.formula, intercept=bool(intercept)))


def _regression(estimator: Any, frame: ModelFrame) -> Any:
    if not hasattr(estimator, "_fitted_family"):
        return LinearModel(frame)
    family, link, power = estimator._fitted_family
    if power in _TWEEDIE_FAMILIES:
        family, power = _TWEEDIE_FAMILIES[power], None
    return GeneralizedLinearModel(frame, family, link, power, None)


def _agrees(model: Any, predicted: Floats) -> bool:
    """Whether the predictions are the model's, within a small part of a standard error."""
    if predicted.size != model.fitted.size:
        return False
    fitted, residuals = model._counted(model.fitted), model._counted(model.residuals("response"))
    gap = np.linalg.norm(model._counted(predicted.reshape(model.fitted.shape)) - fitted)
    rounding = 1e-6 * np.linalg.norm(fitted - fitted.mean()) + 1e-12 * np.linalg.norm(fitted)
    return bool(gap <= 0.01 * np.linalg.norm(residuals) / np.sqrt(len(fitted)) + rounding)
