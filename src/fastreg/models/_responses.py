"""R's families by name, and the responses that each accepts."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastreg._parameters import check_choice
from fastreg._types import Floats
from fastreg.exceptions import warn
from fastreg.models.formula import ModelFrame
from fastreg.models.formula.spelling import listing

#: Each family's distribution, its default link, and whether its dispersion is estimated.
FAMILIES = {
    "gaussian": ("gaussian", "identity", True),
    "binomial": ("binomial", "logit", False),
    "poisson": ("poisson", "log", False),
    "gamma": ("gamma", "inverse", True),
    "inverse_gaussian": ("inverse_gaussian", "inverse_square", True),
    "quasibinomial": ("binomial", "logit", True),
    "quasipoisson": ("poisson", "log", True),
    "negative_binomial": ("negative_binomial", "log", False),
    "tweedie": ("tweedie", "log", True),
}
_CALL = re.compile(r"""([\w.]+)\((?:link *= *)?["']?([\w/^]*)["']?\)""")


def family_and_link(family: Any, link: Any) -> tuple[str, Any]:
    """The names that fastreg uses, from any of R's spellings, such as "Gamma(link = log)"."""
    if isinstance(family, str):
        if family.lower() == "multinomial":
            raise ValueError("For a response of several classes, use multinom.")
        if call := _CALL.fullmatch(family):
            if call[2] and link not in (None, call[2]):
                raise ValueError(f"family is {family!r}, but link is {link!r}. Give one link.")
            family, link = call[1], call[2] or link
        family = _spelling(family)
    check_choice("family", family, FAMILIES)
    link = "inverse_square" if link == "1/mu^2" else link
    return family, FAMILIES[family][1] if link is None else link


@lru_cache(maxsize=64)
def _spelling(family: str) -> str:
    letters = re.sub(r"[-_. ]", "", family.lower())
    return next((name for name in FAMILIES if name.replace("_", "") == letters), family)


class Observed(NamedTuple):
    """The response as the likelihood sees it."""

    y: Floats
    weights: Floats | None
    """The prior weights, times the numbers of trials if the response has those."""
    trials: Floats | None


def observed(frame: ModelFrame, is_binomial: bool) -> Observed:
    response, weights = frame.response, frame.weights
    if not is_binomial or response.kind in ("numeric", "logical"):
        return Observed(np.ascontiguousarray(response.numeric()), weights, None)
    if response.levels is not None:
        return Observed(np.minimum(response.values, 1), weights, None)
    counts = response.values
    if counts.shape[1] != 2 or counts.min() < 0 or not counts.any():
        raise ValueError(
            f"The response {response.name} must have two columns, the numbers of successes and "
            "of failures. None may be negative, and some must be positive."
        )
    trials = counts[:, 0] + counts[:, 1]
    y = counts[:, 0] / np.where(trials > 0, trials, 1)
    return Observed(y, trials if weights is None else weights * trials, trials)


def warn_of_doubtful_binomial(frame: ModelFrame, seen: Observed, is_quasi: bool) -> None:
    name, levels = frame.response.name, frame.response.levels
    if levels and len(levels) > 2:
        warn(
            f"The response {name} has {len(levels)} levels. As in R, {levels[0]!r} is a failure "
            f"and the others ({listing(levels[1:])}) are successes. multinom keeps them apart."
        )
    elif not (levels or is_quasi) and (partial := (seen.y > 0) & (seen.y < 1)).any():
        trials = seen.weights if seen.trials is None else seen.trials
        successes = seen.y[partial] * (1 if trials is None else trials[partial])
        if np.abs(successes - successes.round()).max() > 1e-3:
            warn(
                f"The response {name} does not make whole numbers of successes. Give the numbers "
                'of trials as weights, or use family="quasibinomial".'
            )
