"""Small tables for examples. Each is a new dict of NumPy columns, which needs no extra."""

from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

__all__ = ["mtcars", "salary"]


def mtcars() -> dict[str, NDArray[Any]]:
    """Return fuel use and ten aspects of design and performance for 32 cars of 1973-74.

    The columns are mpg (miles per US gallon), cyl (cylinders), disp (displacement, cubic inches),
    hp (horsepower), drat (rear axle ratio), wt (1000 lb), qsec (seconds for a quarter mile),
    vs (0 for a V engine, 1 for straight), am (0 automatic, 1 manual), gear (forward gears) and
    carb (carburettors).

    From Motor Trend magazine, 1974, as tabulated by Henderson and Velleman (1981), "Building
    multiple regression models interactively", Biometrics 37, 391-411.
    """
    return _read("mtcars")


def salary() -> dict[str, NDArray[Any]]:
    """Return YearsExperience and Salary for ten employees.

    These are the first ten rows of Salary_Data.csv, a teaching table that circulates with
    introductions to regression.
    """
    return _read("salary")


def _read(name: str) -> dict[str, NDArray[Any]]:
    lines = files(__name__).joinpath(f"{name}.csv").read_text().splitlines()
    table = np.genfromtxt(lines, delimiter=",", names=True, dtype=None)
    return {column: table[column].copy() for column in lines[0].split(",")}
