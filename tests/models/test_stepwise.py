import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg import glm, lm, step
from fastreg.datasets import mtcars


@pytest.fixture
def cars():
    return {name: 1.0 * values for name, values in mtcars().items() if values.dtype.kind in "fi"}


def test_fuel_use_of_cars(cars):
    full = lm("mpg ~ .", cars)
    assert step(full, direction="forward").terms == ["wt", "cyl", "hp"]
    assert step(full, direction="backward").terms == ["wt", "qsec", "am"]
    assert step(lm("mpg ~ 1", cars), "mpg ~ .").terms == ["wt", "cyl", "hp"]
    assert step(lm("mpg ~ 1", cars), full, k="bic").terms == ["wt", "cyl"]
    assert "vs" in step(full, {"lower": "~ vs"}).terms
    assert full.steps is None


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("start", ["y ~ 1", "y ~ (a + b + g + h)^2 + sum + near"])
def test_sweeps_take_the_path_of_refits(seed, start):
    rng = np.random.default_rng(seed)
    a, b, noise, e = rng.normal(size=(4, 70))
    g, h = rng.integers(0, 5, 70), rng.integers(0, 4, 70)
    table = {"a": a, "b": b, "sum": a + b, "near": a + 1e-4 * noise, "g": g, "h": h}
    table["y"] = a * (g == 1) + b + (g == h) + e / 2
    table |= {"g": np.array(list("vwxyz"))[g], "h": np.array(list("pqrs"))[h]}
    scope, weights = "~ (a + b + g + h)^2 + sum + near", rng.uniform(0.5, 1, 70)
    swept, refitted = (step(model(start, table, weights=weights), scope) for model in (lm, glm))
    assert swept.steps.rows == refitted.steps.rows
    assert_allclose(swept.steps["Resid. Dev"], refitted.steps["Resid. Dev"], 1e-8)
    for term in swept.terms:
        assert set(term.split(":")) <= set(swept.terms)


def test_all_candidates_use_the_same_rows(cars):
    cars["disp"][:3] = np.nan
    chosen = step(lm("mpg ~ wt + disp + hp", cars))
    assert (chosen.terms, chosen.nobs) == (["wt", "hp"], 29)
    with pytest.warns(UserWarning, match="3 more row"):
        chosen = step(lm("mpg ~ wt", cars), "~ . + disp + hp")
    assert (chosen.terms, chosen.nobs) == (["wt", "hp"], 29)


def test_an_exact_fit_ends_the_search(rng):
    X = rng.normal(size=(30, 45))
    wide = lm(X, 3 * X[:, 7] - X[:, 40])
    assert step(wide, direction="forward").terms == ["x8", "x41"]
    with pytest.raises(ValueError, match="fits every row exactly"):
        step(wide)


def test_a_quasi_likelihood_has_no_criterion(cars):
    with pytest.raises(ValueError, match="quasi-likelihood"):
        step(glm("carb ~ wt", cars, "quasipoisson"))
