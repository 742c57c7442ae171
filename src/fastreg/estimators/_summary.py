"""`summary(X, y)` for the estimators that can be fitted without a penalty."""

from typing import Any


class SummaryMixin:
    def _penalty_in_use(self) -> str | None:
        """The setting that would make this a plain maximum-likelihood fit, unless it is one."""
        raise NotImplementedError

    def summary(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        """Standard errors, tests and intervals, given the data that `fit` was given.

        Returns the same fit as a model of `lm`, `glm` or `multinom`. It prints as R's summary, and
        has `se`, `pvalues`, `confint()`, `to_frame()` and the rest. A penalised fit has none.
        """
        from fastreg.estimators._as_model import as_model

        return as_model(self, X, y, sample_weight, offset)
