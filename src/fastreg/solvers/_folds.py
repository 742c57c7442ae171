"""Cross-validation folds, and the choice of a penalty from their losses."""

from numbers import Integral
from typing import Any

import numpy as np

from fastreg._parameters import ParameterError, check_integer
from fastreg._types import Floats, Indices

RULES = ("min", "1se")
Fold = tuple[Indices, Indices]


def make_folds(
    cv: Any, X: Any, y: Any, n: int, groups: Any = None, classes: Indices | None = None
) -> list[Fold]:
    """The (train, test) rows of each fold.

    `cv` is a number of unshuffled folds (None: 5), stratified if `classes` gives each row's class
    code; a scikit-learn splitter, which receives X, y and `groups`; or (train, test) pairs.
    """
    if cv is None or isinstance(cv, Integral):
        if groups is not None:
            raise ParameterError(
                f"cv={cv!r} would ignore groups. Pass a splitter that uses them, like GroupKFold."
            )
        fold_of = _assign(5 if cv is None else check_integer("cv", cv, 2), n, classes)
        return [
            (np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k))
            for k in range(fold_of.max() + 1)
        ]
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ParameterError(
            f"cv must be a number of folds, a splitter or (train, test) pairs, but it is {cv!r}."
        )
    rows = np.arange(n)
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    try:
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    except IndexError as error:
        raise ParameterError(f"cv must give rows of X, which has {n}: {error}.") from None
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise ParameterError("cv must give at least one fold, each with training and test rows.")
    return folds


def _assign(count: int, n: int, classes: Indices | None) -> Indices:
    if count > n:
        raise ParameterError(
            f"cv asks for {count} folds, but there are only n_samples={n} rows. Use fewer folds."
        )
    if classes is None:
        return np.repeat(np.arange(count), n // count + (np.arange(count) < n % count))
    # Deal the rows, class by class in order of appearance, to the folds in turn; then each class
    # fills its share of every fold with consecutive rows.
    fold_of, dealt = np.empty(n, np.intp), 0
    for code in classes[np.sort(np.unique(classes, return_index=True)[1])]:
        rows = np.flatnonzero(classes == code)
        fold_of[rows] = np.sort(np.arange(dealt, dealt + len(rows)) % count)
        dealt += len(rows)
    return fold_of


def choose_penalty(losses: Floats, penalties: Floats, rule: str = "min") -> int:
    """The index of the best penalty, given a row of losses for each and a column per fold.

    "min" takes the least mean loss; "1se" the strongest penalty within a standard error of it.
    """
    means = losses.mean(axis=1)
    best = int(np.argmin(np.where(np.isnan(means), np.inf, means)))
    if rule == "min" or losses.shape[1] < 2:
        return best
    limit = means[best] + losses[best].std(ddof=1) / np.sqrt(losses.shape[1])
    return int(np.argmax(np.where(means <= limit, penalties, -np.inf)))
