"""The quality of predicted probabilities and scores."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._types import Floats
from fastreg.metrics._arguments import as_columns, check_rows, position_of, row_weights
from fastreg.metrics._labels import encode_labels


class RocCurve(NamedTuple):
    """(fpr, tpr, thresholds): the false and true positive rates of each `score >= threshold`."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


RocCurve.__module__ = "fastreg.metrics"


def log_loss(
    truth: Any,
    probability: Any,
    sample_weight: Any = None,
    *,
    labels: Any = None,
    positive: Any = None,
) -> float:
    """Return the mean of -log(the probability given to the true class).

    Parameters
    ----------
    truth : each row's class.
    probability : a column per class, or for two classes the probability of the positive one.
        Nothing is clipped: a true class that was given probability 0 makes the loss infinite.
    sample_weight : each row's weight.
    labels : the class of each column. By default, the classes in `truth`, sorted.
    positive : the class of a single column. By default the second, as in 1, True or "yes".
    """
    found, codes = encode_labels(truth, "truth")
    p = as_columns(probability, "probability")
    check_rows(codes, p, "probability")
    if p.min() < 0 or p.max() > 1:
        raise ValueError(
            f"probability runs from {p.min():g} to {p.max():g}; it must lie between 0 and 1. "
            "Pass probabilities, not log-odds."
        )
    if p.shape[1] == 1:
        positive = list(labels)[-1] if positive is None and labels is not None else positive
        chosen = np.where(_is_positive(found, codes, positive), p[:, 0], 1 - p[:, 0])
    else:
        columns = _agreed_order(found, "labels") if labels is None else list(labels)
        if len(columns) != p.shape[1] or not set(found) <= set(columns):
            raise ValueError(
                f"probability has {p.shape[1]} columns, and truth has the classes {found}. "
                "Name the class of each column with labels=."
            )
        if np.abs(p.sum(axis=1) - 1).max() > 1e-3:
            raise ValueError("Each row of probability must add up to 1.")
        chosen = p[np.arange(len(p)), np.array([columns.index(label) for label in found])[codes]]
    weights = row_weights(sample_weight, codes)
    with np.errstate(divide="ignore"):
        losses = -np.log(chosen if weights is None else np.where(weights > 0, chosen, 1))
    return float(np.average(losses, weights=weights))


def roc_curve(
    truth: Any, score: Any, sample_weight: Any = None, *, positive: Any = None
) -> RocCurve:
    """Return the receiver operating characteristic, from (0, 0) to (1, 1).

    Parameters
    ----------
    truth : each row's class, of two.
    score : any number that is higher for the positive class, such as its probability.
    sample_weight : each row's weight.
    positive : the positive class. By default the second, as in 1, True or "yes".
    """
    hits = _is_positive(*encode_labels(truth, "truth"), positive)
    scores = as_columns(score, "score")
    check_rows(hits, scores, "score")
    if scores.shape[1] != 1:
        raise ValueError(
            f"score has {scores.shape[1]} columns. Pass that of the positive class, such as "
            "predict_proba(X)[:, 1]."
        )
    order = np.argsort(scores[:, 0])[::-1]
    ranked, weights = scores[order, 0], row_weights(sample_weight, hits)
    ends = np.append(np.flatnonzero(np.diff(ranked)), len(ranked) - 1)  # tied scores move together
    rates = []
    for members in (~hits, hits):
        counts = np.cumsum((members if weights is None else members * weights)[order])[ends]
        if not counts[-1]:
            raise ValueError("A ROC curve needs rows of both classes, but truth has only one.")
        rates.append(np.append(0.0, counts / counts[-1]))
    return RocCurve(rates[0], rates[1], np.append(np.inf, ranked[ends]))


def roc_auc_score(
    truth: Any, score: Any, sample_weight: Any = None, *, positive: Any = None
) -> float:
    """Return the area under `roc_curve`, which takes the same arguments.

    It is the chance that a positive row outscores a negative one, with ties counted as half.
    """
    curve = roc_curve(truth, score, sample_weight, positive=positive)
    return float(np.trapezoid(curve.tpr, curve.fpr))


def _is_positive(labels: list[Any], codes: NDArray[np.intp], positive: Any) -> NDArray[np.bool_]:
    if positive is None and set(labels) <= {0, 1}:
        return np.array([label == 1 for label in labels])[codes]
    if positive is None and len(labels) != 2:
        raise ValueError(
            f"truth has {len(labels)} class(es), not 2. Say with positive= which one the scores "
            "are for."
        )
    if positive is None:
        positive = _agreed_order(labels, "positive")[1]
    if len(labels) == 1:
        return np.full(len(codes), labels[0] == positive)
    return codes == position_of(positive, labels)


def _agreed_order(labels: list[Any], remedy: str) -> list[Any]:
    """Return `labels`, unless models (which order as R does) and estimators would disagree."""
    text = isinstance(labels[0], str)
    if labels != sorted(labels) or (text and labels != sorted(labels, key=str.casefold)):
        raise ValueError(
            f"Models and estimators put the classes {labels} in different orders, so the meaning "
            f"of the predictions is unclear. State it with {remedy}=."
        )
    return labels
