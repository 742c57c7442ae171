"""Gathering a model's variables, and keeping the rows on which none is missing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._types import Floats
from fastreg.models.formula.evaluation import Evaluator
from fastreg.models.formula.syntax import Node, deparse
from fastreg.models.formula.values import Categorical, Value, is_missing, numbers, rows_of, take


def named_error(label: str, error: Exception) -> ValueError:
    """Say which variable a failure concerns."""
    cause = str(error).strip()
    return ValueError(f"Cannot use {label}: {cause}{'' if cause.endswith(('.', '?')) else '.'}")


class Gatherer:
    """Collects values by label, and remembers which of them have gaps.

    Call it under `np.errstate(all="ignore")`: log(-1) is a missing value, as in R.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.values: dict[str, Value] = {}
        self.gaps: dict[str, NDArray[np.bool_]] = {}
        self.known_finite = evaluator.table.known_finite()

    def add(self, label: str, source: Any, convert: Callable[[Value], Value] | None = None) -> None:
        """Add a variable's tree, or the result of a function that reads a column."""
        try:
            value = source() if callable(source) else self.evaluator.variable(source)
            if convert:
                value = convert(value)
        except ValueError as error:
            raise named_error(label, error) from None
        self.values[label] = value
        array = rows_of(value)
        if isinstance(value, Categorical):
            clean = np.minimum.reduce(array, initial=0) == 0
        else:
            clean = label in self.known_finite or math.isfinite(np.add.reduce(array, None))
        if not clean:
            self.gaps[label] = is_missing(value)

    def add_argument(self, name: str, given: Any) -> None:
        """Add `weights` or `offset`: a column's name, or one number for each row."""
        table = self.evaluator.table
        table.height()
        source = ("name", given, ()) if isinstance(given, str) else lambda: table.aligned(given)
        self.add(f"the {name}", source, numbers)

    def add_offsets(self, nodes: tuple[Node, ...], argument: Any) -> list[str]:
        """Add the formula's offsets and the `offset` argument, and return their labels."""
        labels = [deparse(node) for node in nodes]
        for label, node in zip(labels, nodes, strict=True):
            self.add(label, node)
        if argument is None:
            return labels
        self.add_argument("offset", argument)
        return [*labels, "the offset"]

    def drop_incomplete(
        self, unused: set[str], within: NDArray[np.intp] | None = None
    ) -> NDArray[np.intp] | None:
        """Keep the complete rows and return their positions, or None if that is all of them.

        The `unused` values only decide which rows are complete. Only rows `within` are kept.
        """
        for label in unused:
            del self.values[label]
        kept = within
        if self.gaps and (missing := np.logical_or.reduce(list(self.gaps.values()))).any():
            kept = np.flatnonzero(~missing) if within is None else within[~missing[within]]
        if kept is not None:
            self.values = {label: take(value, kept) for label, value in self.values.items()}
        for label in self.gaps:
            if label in unused:
                continue
            if len(rows := np.unique(np.isinf(rows_of(self.values[label])).nonzero()[0])):
                raise ValueError(
                    f"Cannot use {label}: it is infinite in {len(rows)} row(s), first in row "
                    f"{rows[0] if kept is None else kept[rows[0]]} (counting from 0). "
                    "Drop those rows or change the transform."
                )
        return kept

    def total(self, labels: list[str]) -> Floats | None:
        """Remove some numeric values and return their sum, or None if there are none."""
        parts = [numbers(self.values.pop(label)) for label in labels]
        return sum(parts[1:], parts[0]) if parts else None


def as_predictor(value: Value) -> Value:
    """Floats stay as they are; integers and times become floats."""
    is_other = isinstance(value, np.ndarray) and value.dtype.kind != "f"
    return numbers(value) if is_other else value
