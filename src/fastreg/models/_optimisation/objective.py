"""A user's function as a search wants it: defined everywhere, and free of bounds."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Function = Callable[[Vector], float]


def total(function: Function) -> Function:
    """Extend `function` by infinity wherever it has no finite value.

    Outside their domains NumPy's functions return NaN, while `math`'s and factorisations raise.
    """

    def extended(x: Vector) -> float:
        try:
            value = function(x)
        except (ArithmeticError, ValueError):
            return math.inf
        return value if math.isfinite(value) else math.inf

    return extended


def as_number(value: Any, name: str) -> float:
    """Return what the user's function `name` returned as a float."""
    if isinstance(value, float):
        return float(value)
    array = np.asarray(value)
    if array.size != 1:
        raise TypeError(
            f"{name} must return one number, but returned an array of shape {array.shape}. "
            "Sum its terms."
        )
    number = array.item()
    if isinstance(number, complex):  # Python's power of a negative number
        return math.nan if number.imag else number.real
    if number is None:
        raise TypeError(f"{name} must return a number, but returned None.")
    return float(number)


def check_box(names: Sequence[str], start: Vector, lower: Vector, upper: Vector) -> None:
    """Raise ValueError unless every starting value is finite and within its bounds."""
    for name, value, low, high in zip(names, start, lower, upper, strict=True):
        if not math.isfinite(value):
            raise ValueError(f"The value given for {name} is {value}; it must be finite.")
        if not low <= high:
            raise ValueError(f"The bounds of {name}, {low:g} and {high:g}, need lower <= upper.")
        if not low <= value <= high:
            raise ValueError(
                f"The value given for {name}, {value:g}, is outside its bounds "
                f"[{low:g}, {high:g}]. Give one within them."
            )


def first_point(
    function: Function, name: str, start: Vector, lower: Vector, upper: Vector
) -> Vector:
    """Return `start`, moved off any bound that it touches, where `function` must be finite.

    This is the one call whose exceptions reach the user, so a mistake in `function` is not taken
    for the edge of its domain.
    """
    margins = _margins(lower, upper, start)
    inward = np.where(start == lower, margins, np.where(start == upper, -margins, 0))
    for fraction in (1e-1, 1e-4, 1e-8, 1e-12) if inward.any() else ():
        if math.isfinite(total(function)(start + fraction * inward)):
            return start + fraction * inward
    value = function(start)
    if not math.isfinite(value):
        raise ValueError(
            f"{name} is {value} at the starting values. Start where it is finite, and check the "
            "data for missing values."
        )
    return start


class Lowest:
    """A function that counts its calls, remembers its lowest point, and stops short of overflow."""

    def __init__(self, f: Function, x: Vector) -> None:
        self._f, self.x, self.value, self.calls = f, x, f(x), 1

    def __call__(self, x: Vector) -> float:
        value = self._f(x)
        self.calls += 1
        if value < self.value:
            if not max(-value, np.abs(x).max()) < 1e100:
                return math.inf
            self.x, self.value = x, value
        return value


def has_diverged(x: Vector, value: float) -> bool:
    """Whether a search has run off towards infinity."""
    return bool(max(-value, np.abs(x).max()) > 1e80)


class Box:
    """A map from all of space onto the box between `lower` and `upper`.

    It is the identity except within a margin m of a bound, where it folds back along a parabola:
    x = lower + (u - lower + m)² / 4m. A minimum on a bound thus becomes an ordinary smooth minimum
    in u, and a distant bound costs no precision. Each lower bound must be below its upper bound.
    """

    def __init__(self, lower: Vector, upper: Vector, start: Vector) -> None:
        margins = _margins(lower, upper, start)
        self._bounded = [
            (int(j), float(lower[j]), float(upper[j]), float(margins[j]))
            for j in np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        ]

    def fold(self, u: Vector) -> Vector:
        """Return the point of the box that `u` stands for."""
        x = u.copy()
        for j, low, high, margin in self._bounded:
            if not low + margin <= u[j] <= high - margin:
                v, _ = _reflect(float(u[j]), low - margin, high + margin)
                if v < low + margin:
                    v = low + (v - (low - margin)) ** 2 / (4 * margin)
                elif v > high - margin:
                    v = high - (high + margin - v) ** 2 / (4 * margin)
                x[j] = v
        return x

    def unfold(self, x: Vector) -> Vector:
        """Return a `u` that folds to `x`."""
        u = x.copy()
        for j, low, high, margin in self._bounded:
            if x[j] < low + margin:
                u[j] = low - margin + 2 * math.sqrt(margin * (x[j] - low))
            elif x[j] > high - margin:
                u[j] = high + margin - 2 * math.sqrt(margin * (high - x[j]))
        return u

    def slopes(self, u: Vector) -> Vector:
        """Return dx/du for each coordinate."""
        slopes = np.ones(len(u))
        for j, low, high, margin in self._bounded:
            v, sign = _reflect(u[j], low - margin, high + margin)
            slopes[j] = sign * min(1, (min(v - low, high - v) + margin) / (2 * margin))
        return slopes


def _margins(lower: Vector, upper: Vector, start: Vector) -> Vector:
    return np.minimum((upper - lower) / 4, np.maximum(np.abs(start), 1) / 10)


def _reflect(u: float, first: float, last: float) -> tuple[float, int]:
    """Bring `u` into [first, last] by reflections in the ends. Also return the slope, 1 or -1."""
    if first <= u <= last:
        return u, 1
    width = last - first
    beyond, sign = max(first - u, u - last) % (2 * width), -1
    if beyond > width:
        beyond, sign = 2 * width - beyond, 1
    return first + beyond if u < first else last - beyond, sign
