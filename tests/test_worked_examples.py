"""Textbook analyses with formulas, against their published figures or R's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastreg import datasets, glm, lm, lrtest, metrics, ridge, step


@pytest.fixture
def curve(reference_data):
    x, y = np.loadtxt(reference_data / "tutorial/curve.csv", delimiter=",").T
    return {"x": x, "y": y} | {f"x{k}": x**k for k in range(2, 11)}


@pytest.fixture
def labeled(reference_data):
    x1, x2, y = np.loadtxt(reference_data / "tutorial/labeled.csv", delimiter=",").T
    return {"x1": x1, "x2": x2, "y": y.astype(int).astype(str)}


@pytest.fixture
def gearbox():
    return glm("am ~ cyl + hp + wt", datasets.mtcars(), family="binomial")


def assert_printed(values, printed):
    """The values round to these, to as many digits as each is given with."""
    for value, text in zip(values, printed.split(), strict=True):
        digits = len(text.partition("e")[0].replace(".", "").lstrip("-0"))
        assert float(f"{value:.{digits}g}") == float(text), (value, text)


def test_line(curve):
    fit = lm("y ~ x", curve)
    assert_printed([*fit.coef, *fit.fitted[:2]], "1.7008612 0.5616422 -0.5457078 -0.4895436")


def test_degree_ten(curve):
    fit = lm("y ~ .", curve)
    assert_printed(
        fit.coef,
        "0.2496688 0.8976677 1.162846 -0.2673306 -0.3172852 0.06663939 0.03919988 -6.092869e-3 "
        "-2.128504e-3 1.810536e-4 4.236224e-5",
    )
    assert_allclose(lm("y ~ poly(x, 10)", curve).fitted, fit.fitted, atol=1e-11)


def test_degree_ten_ridge(curve):
    assert_printed(
        ridge("y ~ .", curve, lam=0.1).coef,
        "0.9658285 0.4241134 0.1207052 0.0133975 1.730759e-3 1.522917e-4 1.062585e-5 -1.540744e-5 "
        "-1.27168e-6 -1.605201e-6 -1.33668e-7",
    )


def test_straight_boundary(labeled):
    fit = glm("y ~ .", labeled, family="binomial")
    assert_printed(fit.coef, "0.007221144 0.251025660 0.597812737")


def test_polynomial_boundary(labeled):
    powers = {f"x1_{k}": labeled["x1"] ** k for k in (2, 3, 4)}
    assert_printed(
        glm("y ~ .", labeled | powers, family="binomial").coef,
        "-0.2164771089 -1.7360739382 1.3708726927 -0.0027069186 0.1457319484 0.0002446804",
    )


def test_salary():
    train, test = (
        {name: column[rows] for name, column in datasets.salary().items()}
        for rows in ([1, 2, 3, 4, 6, 7, 8], [0, 5, 9])
    )
    fit = lm("Salary ~ YearsExperience", train)
    assert_printed(fit.coef, "24558.39 10639.23")
    assert_allclose(fit.predict(test), 24558.39 + 10639.23 * np.array([1.1, 2.9, 3.7]), atol=0.03)


def test_gearbox_summary(gearbox):
    assert_printed(gearbox.coef, "19.702883 0.487598 0.032592 -9.149471")
    assert_printed([*gearbox.se, gearbox.pvalues[3]], "8.1164 1.0716 0.018861 4.1533 0.0276")
    figures = "43.22973 9.84149 17.84149"
    assert_printed([gearbox.null_deviance, gearbox.deviance, gearbox.aic], figures)
    assert all(figure in str(gearbox.summary()) for figure in figures.split())


def test_gearbox_likelihood_ratio(gearbox):
    test = lrtest(glm("am ~ wt", datasets.mtcars(), family="binomial"), gearbox)
    assert_printed([test.statistic, test.df, test.pvalue], "9.334593 2 0.0093976")


def test_gearbox_confusion_matrix(gearbox):
    matrix = metrics.confusion_matrix(datasets.mtcars()["am"], gearbox.predict() > 0.5)
    assert_array_equal(matrix, [[18, 1], [2, 11]])


def test_stepwise():
    cars = datasets.mtcars()
    full = lm("mpg ~ .", cars)
    forward = step(lm("mpg ~ 1", cars), scope=full.formula, direction="forward")
    assert forward.terms == ["wt", "cyl", "hp"]
    assert step(full, direction="backward").terms == ["wt", "qsec", "am"]
