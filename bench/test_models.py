from functools import lru_cache

import numpy as np
import pandas as pd
import pytest

import fastreg
from fastreg.datasets import mtcars

FAMILIES = {"lm": "y", "binomial": "event", "poisson": "count"}
TERMS = "x1 + x2 + x3 + x4 + x5 + log(size) + region + store + region:x1"


@lru_cache(maxsize=1)
def sales(n=200_000):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({f"x{j}": rng.normal(size=n) for j in range(1, 6)})
    table["size"] = rng.lognormal(size=n)
    region, store = rng.integers(0, 8, n), rng.integers(0, 80, n)
    table["region"] = pd.Categorical.from_codes(region, [f"r{j}" for j in range(8)])
    table["store"] = pd.Categorical.from_codes(store, [f"s{j}" for j in range(80)])
    eta = 0.5 * table["x1"] - 0.3 * table["x2"] + 0.1 * region + 0.3 * rng.normal(size=80)[store]
    table["y"], table["count"] = eta + rng.normal(size=n), rng.poisson(np.exp(eta))
    table["event"] = 1.0 * (eta + rng.logistic(size=n) > 0)
    return table


def send(r, table):
    r.run("d <- list()")
    for name, column in table.items():
        is_factor = column.dtype == "category"
        r.put("column", column.cat.codes if is_factor else column)
        r.run(f"d${name} <- {'factor' * is_factor}(column)")
    r.run("d <- as.data.frame(d)")


def model(request, contender, formula, table, family):
    """A run that fits and summarises, and the deviance of its result."""
    if contender == "fastreg":
        options = {} if family == "lm" else {"family": family}

        def run():
            fit = (fastreg.lm if family == "lm" else fastreg.glm)(formula, table, **options)
            fit.summary()
            return fit

        return run, lambda fit: fit.deviance
    r = request.getfixturevalue("r")
    send(r, table)
    call = f"lm({formula}, d)" if family == "lm" else f"glm({formula}, {family}, d)"
    return lambda: r.run(f"s <- summary(fit <- {call})"), lambda _: r.get("deviance(fit)")[0]


@pytest.mark.parametrize("contender", ["fastreg", "R"])
@pytest.mark.parametrize("family", FAMILIES)
def test_large_table(race, request, contender, family):
    work = "`lm`" if family == "lm" else f"`glm` ({family})"
    runs = model(request, contender, f"{FAMILIES[family]} ~ {TERMS}", sales(), family)
    race(f"{work} with summary, 200,000 rows, 100 columns", contender, *runs, target=10)


@pytest.mark.parametrize("contender", ["fastreg", "R"])
@pytest.mark.parametrize("family", ["lm", "binomial"])
def test_small_table(race, request, contender, family):
    """A hundred fits a run, so that the round trip to R does not count."""
    table = pd.DataFrame(mtcars()).select_dtypes("number")
    formula = "mpg ~ cyl + hp + wt" if family == "lm" else "am ~ cyl + hp + wt"
    function, options = ("lm", {}) if family == "lm" else ("glm", {"family": family})
    work = f"`{function}` with a formula, 32 rows, 100 times"
    if contender == "fastreg":
        fit = getattr(fastreg, function)
        run = lambda: [fit(formula, table, **options) for _ in range(100)]  # noqa: E731
        race(work, contender, run, lambda fits: fits[0].deviance, target=2)
        return
    r = request.getfixturevalue("r")
    send(r, table)
    call = f"{function}({formula}, data = d{', family = binomial' if options else ''})"
    line = f"for (i in 1:100) fit <- {call}"
    race(work, contender, lambda: r.run(line), lambda _: r.get("deviance(fit)")[0], target=2)


@pytest.mark.parametrize("contender", ["fastreg", "leaps"])
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("n", [2_000, 20_000])
def test_step(race, request, contender, direction, n):
    """From the table to the model of least AIC along the path."""
    rng = np.random.default_rng(n)
    table = pd.DataFrame(rng.normal(size=(n, 50)), columns=[f"x{j}" for j in range(50)])
    table["y"] = table.iloc[:, :15].to_numpy() @ rng.uniform(0.2, 1, 15) + rng.normal(size=n)
    work = f"Stepwise {direction}, {n:,} rows, 50 terms"
    if contender == "fastreg":
        run = lambda: fastreg.step(fastreg.lm("y ~ .", table), direction=direction)  # noqa: E731
        race(work, contender, run, lambda fit: fit.steps["AIC"][-1], target=4)
        return
    r = request.getfixturevalue("r")
    send(r, table)
    line = f's <- summary(leaps::regsubsets(y ~ ., d, nvmax = 50, method = "{direction}"))'
    least = f"min({n} * log(s$rss / {n}) + 2 * (1 + seq_along(s$rss)))"
    race(work, contender, lambda: r.run(line), lambda _: r.get(least)[0], target=4)
