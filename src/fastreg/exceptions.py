"""Errors and warnings.

Where scikit-learn has a class of the same name and is already loaded, what fastreg raises is an
instance of both, so that handlers and warning filters written for either library work.
"""

import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

__all__ = ["ConvergenceWarning", "DataConversionWarning", "NotFittedError", "SeparationWarning"]

_Problem = TypeVar("_Problem", bound=Exception)
_PACKAGE = str(Path(__file__).parent)


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """An iteration stopped before it reached the optimum."""


class SeparationWarning(ConvergenceWarning):
    """Some coefficients have no finite optimum, because columns separate the responses."""


class DataConversionWarning(UserWarning):
    """Input was reshaped to the form that the estimator needs."""


@cache
def _joint_class(ours: type, theirs: type) -> type:
    def reduce(self: Exception) -> tuple[Any, ...]:
        return ours, self.args

    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})


def compatible(category: type[_Problem]) -> type[_Problem]:
    """Return `category`, joined with scikit-learn's namesake if scikit-learn is loaded."""
    ours: Any = category
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _joint_class(ours, theirs)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside fastreg."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, compatible(category), stacklevel=level)
