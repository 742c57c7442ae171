"""Column names: remembered at `fit`, and enforced at prediction, in scikit-learn's words."""

from typing import Any

import numpy as np

from fastreg.exceptions import warn
from fastreg.solvers._conversion import column_labels

_MOST_LISTED = 5


def _are_names(labels: list[Any] | None) -> bool:
    return labels is not None and all(isinstance(label, str) for label in labels)


def record_columns(estimator: Any, n_columns: int, labels: list[Any] | None) -> None:
    state = estimator.__dict__
    state["n_features_in_"] = n_columns
    state.pop("feature_names_in_", None)
    state.pop("_column_labels", None)
    if labels is None:
        return
    if _are_names(labels):
        state["feature_names_in_"] = np.array(labels, dtype=object)
    else:
        state["_column_labels"] = [str(label) for label in labels]


def _listing(title: str, names: set[str]) -> str:
    lines = sorted(names)[:_MOST_LISTED] + ["..."] * (len(names) > _MOST_LISTED)
    return f"{title}:\n" + "".join(f"- {line}\n" for line in lines) if names else ""


def check_columns(estimator: Any, X: Any) -> None:
    labels, owner = column_labels(X), type(estimator).__name__
    names = estimator.__dict__.get("feature_names_in_")
    fitted = estimator.__dict__.get("_column_labels") if names is None else names.tolist()
    if labels == fitted:
        return
    given = [str(label) for label in labels or ()]
    # Labels that are not all text may be mere positions, so only a reordering is an error.
    reordered = fitted is not None and given != fitted and sorted(given) == sorted(fitted)
    if not (reordered or (names is not None and _are_names(labels))):
        if names is not None:
            warn(f"X does not have valid feature names, but {owner} was fitted with feature names")
        elif _are_names(labels):
            warn(f"X has feature names, but {owner} was fitted without feature names")
        return
    details = _listing("Feature names unseen at fit time", set(given) - set(fitted))
    details += _listing("Feature names seen at fit time, yet now missing", set(fitted) - set(given))
    raise ValueError(
        "The feature names should match those that were passed during fit.\n"
        + (details or "Feature names must be in the same order as they were in fit.\n")
    )
