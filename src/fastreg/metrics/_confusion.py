"""The confusion matrix and the rates that follow from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._tables import Summary, Table
from fastreg.metrics._arguments import check_rows, position_of
from fastreg.metrics._labels import encode_labels

_MOST_CLASSES = 2000


class ConfusionMatrix:
    """Counts of rows by true class (in rows) and predicted class (in columns).

    With a positive class, `sensitivity`, `specificity` and `precision` are its rates. Otherwise
    they are arrays, with each class taken against the rest. A rate out of no rows is NaN.

    Attributes
    ----------
    counts : the matrix, which `np.asarray` and indexing also give.
    labels : the classes, in the order of its rows and columns.
    positive : the positive class, or None.
    """

    __module__ = "fastreg.metrics"

    def __init__(self, counts: NDArray[np.intp], labels: list[Any], positive: Any) -> None:
        self.counts, self.labels, self.positive = counts, labels, positive

    @property
    def accuracy(self) -> float:
        """The share of rows that were predicted correctly."""
        return float(self.counts.trace() / self.counts.sum())

    @property
    def baseline(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return float(self.counts.sum(axis=1).max() / self.counts.sum())

    @property
    def sensitivity(self) -> Any:
        """The share of the positive rows that were predicted positive; also called recall."""
        return self._rate(self.counts.diagonal(), self.counts.sum(axis=1))

    @property
    def specificity(self) -> Any:
        """The share of the negative rows that were predicted negative."""
        negatives = self.counts.sum() - self.counts.sum(axis=1)
        false_alarms = self.counts.sum(axis=0) - self.counts.diagonal()
        return self._rate(negatives - false_alarms, negatives)

    @property
    def precision(self) -> Any:
        """The share of the positive predictions that were right."""
        return self._rate(self.counts.diagonal(), self.counts.sum(axis=0))

    def to_frame(self) -> Any:
        """Return the counts as a pandas DataFrame."""
        frame = self._table().to_frame().set_axis(self.labels).set_axis(self.labels, axis=1)
        return frame.rename_axis(index="truth", columns="predicted")

    def _rate(self, part: NDArray[np.intp], whole: NDArray[np.intp]) -> Any:
        rates = np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
        return rates if self.positive is None else float(rates[self.labels.index(self.positive)])

    def _table(self) -> Table:
        columns = dict(zip(map(str, self.labels), self.counts.T, strict=True))
        return Table(self.labels, columns, corner="truth \\ predicted")

    def _summary(self) -> Summary:
        commonest = self.labels[self.counts.sum(axis=1).argmax()]
        accuracy = (
            f"Accuracy: {self.accuracy:.4f}   Baseline: {self.baseline:.4f} "
            f"(always predicting {commonest})"
        )
        rates = {
            "Sensitivity": np.atleast_1d(self.sensitivity),
            "Specificity": np.atleast_1d(self.specificity),
            "Precision": np.atleast_1d(self.precision),
        }
        rows = self.labels if self.positive is None else [self.positive]
        table = Table(rows, rates, corner="positive class", decimals=dict.fromkeys(rates, 4))
        return Summary(self._table(), accuracy, table)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.counts, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.counts[index]

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()


def confusion_matrix(
    truth: Any, predicted: Any, *, labels: Any = None, positive: Any = None
) -> ConfusionMatrix:
    """Count the rows by true and predicted class.

    Parameters
    ----------
    truth, predicted : each row's class. False and True match 0 and 1.
    labels : every class, in the order wanted. By default those that occur, sorted, or in the
        order of a categorical `truth`.
    positive : the class whose rates are reported. Of two classes, by default the second.
    """
    true_labels, true_codes = encode_labels(truth, "truth")
    predicted_labels, predicted_codes = encode_labels(predicted, "predicted")
    check_rows(true_codes, predicted_codes, "predicted")
    extra = _unseen(true_labels, predicted_labels)
    classes = true_labels + extra
    if labels is not None:
        occurring, classes = classes, np.asarray(labels, dtype=object).tolist()
        if len(set(classes)) < len(classes) or not set(occurring) <= set(classes):
            raise ValueError(f"labels must list each of the classes {occurring} once.")
    elif set(classes) in ({0}, {1}):
        classes = [type(classes[0])(0), type(classes[0])(1)]
    elif true_labels == sorted(true_labels):
        classes.sort()
    k = len(classes)
    if k > _MOST_CLASSES:
        raise ValueError(
            f"There are {k:,} classes, and the limit is {_MOST_CLASSES:,}. "
            "For numeric predictions, use rmse or r2_score."
        )
    if positive is not None:
        positive = classes[position_of(positive, classes)]
    elif k == 2:
        positive = classes[classes.index(1) if set(classes) == {0, 1} else 1]

    position = {label: i for i, label in enumerate(classes)}
    rows = np.array([position[label] for label in true_labels])[true_codes]
    columns = np.array([position[label] for label in predicted_labels])[predicted_codes]
    counts = np.bincount(rows * k + columns, minlength=k * k).reshape(k, k)
    return ConfusionMatrix(counts, classes, positive)


def _unseen(truth: list[Any], predicted: list[Any]) -> list[Any]:
    """Return the predicted labels that are not true of any row, if they can be classes at all."""
    known = set(truth)
    extra = [label for label in predicted if label not in known]
    if any(isinstance(label, float) and label % 1 for label in extra):
        raise ValueError(
            "predicted holds fractions that are not classes of truth. If they are probabilities, "
            "turn them into classes first, as in predicted > 0.5."
        )
    coded_otherwise = isinstance(predicted[0], bool) and not known <= {0, 1}
    if coded_otherwise or isinstance(truth[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"truth has labels like {truth[-1]!r}, and predicted like {predicted[-1]!r}. Code both "
            f"alike, for example by passing truth == {truth[-1]!r}."
        )
    return extra
