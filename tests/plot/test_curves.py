import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastreg
from fastreg import LinearRegression, PolynomialFeatures, glm, lm, plot
from fastreg.exceptions import NotFittedError
from tests.plot.drawn import band, clouds, legend, named, pairs


def assert_polynomial(line, x, y, degree):
    grid, values = line.get_data()
    assert_allclose(grid[[0, -1]], [x.min(), x.max()])
    assert_allclose(values, np.polynomial.Polynomial.fit(x, y, degree)(grid), rtol=1e-7)


def quadratics(x, y):
    powers, table = pairs(x, x**2), {"y": y, "x": x, "x2": x**2}
    expanded = PolynomialFeatures(2).fit_transform(x[:, None])
    pipeline = make_pipeline(
        StandardScaler(), make_pipeline(PolynomialFeatures(2), LinearRegression())
    )
    return {
        "formula": lambda: (lm("y ~ poly(x, 2)", table),),
        "loaded": lambda: (pickle.loads(pickle.dumps(lm("y ~ x + I(x^2)", table))),),
        "formula with vectors": lambda: (lm("y ~ poly(x, 2)", table), x, y),
        "precomputed powers": lambda: (lm("y ~ .", table),),
        "lm of arrays": lambda: (lm(powers, y), powers, y),
        "lists": lambda: (LinearRegression().fit(powers, y), powers.tolist(), y.tolist()),
        "bias column": lambda: (
            LinearRegression(fit_intercept=False).fit(expanded, y),
            expanded,
            y,
        ),
        "pipeline": lambda: (pipeline.fit(x[:, None], y), x, y),
        "pandas": lambda: (pipeline.fit(pd.DataFrame({"x": x}), y), pd.DataFrame(table), "y"),
        "polars": lambda: (pipeline.fit(pl.DataFrame({"x": x}), y), pl.DataFrame(table), "y"),
        "arrow": lambda: (LinearRegression().fit({"x": x, "x2": x**2}, y), pa.table(table), "y"),
    }


@pytest.mark.parametrize("kind", quadratics(np.ones(1), np.ones(1)))
def test_every_kind_of_fit_gives_the_same_picture(cars, kind):
    x, y = cars["wt"], cars["mpg"]
    ax = plot.curve(*quadratics(x, y)[kind](), interval="both", level=0.9)
    assert_array_equal(clouds(ax)[0], pairs(x, y))
    assert_polynomial(ax.lines[0], x, y, 2)
    assert ax.get_title("right") == ""

    grid, mean = ax.lines[0].get_data()
    X, G = np.vander(x, 3), np.vander(grid, 3)
    variance = np.linalg.lstsq(X, y)[1] / 29
    leverage = np.sum(G @ np.linalg.inv(X.T @ X) * G, axis=1)
    for label, noise in (("90% confidence", 0), ("90% prediction", 1)):
        reach = stats.t.ppf(0.95, 29) * np.sqrt(variance * (leverage + noise))
        assert_allclose(band(ax, label), [grid, mean - reach, mean + reach], rtol=1e-7)


def test_several_fits_share_the_points(cars):
    x, y = cars["wt"], cars["mpg"]
    table = {"y": y, "x": x, "x2": x**2 / 2, "x3": np.round(x**3, 6)}
    kernel = fastreg.KernelRegression(0.5).fit(x[:, None], y)
    _, given = plt.subplots()
    ax = plot.curve(
        [lm("y ~ x", table), lm("y ~ x + x2", table), lm("y ~ .", table), kernel], ax=given
    )
    assert ax is given
    assert legend(ax) == ["y ~ x", "y ~ x + x2", "y ~ x + x2 + x3", "KernelRegression"]
    assert (ax.get_xlabel(), ax.get_ylabel(), len(clouds(ax))) == ("x", "y", 1)
    assert_polynomial(ax.lines[1], x, y, 2)
    assert_allclose(
        ax.lines[2].get_ydata(), np.polyval(np.polyfit(x, y, 3), ax.lines[2].get_xdata()), 1e-5
    )
    assert_allclose(ax.lines[3].get_ydata(), kernel.predict(ax.lines[3].get_xdata()[:, None]))
    assert len({line.get_color() for line in ax.lines}) == 4


def test_test_rows_take_the_response_as_the_fit_did(cars):
    train, test = (
        {k: v[rows] for k, v in cars.items()} for rows in (cars["wt"] < 4, cars["wt"] > 4)
    )
    ax = plot.curve(lm("scale(mpg) ~ wt", train), test=test)
    scaled = (test["mpg"] - train["mpg"].mean()) / train["mpg"].std(ddof=1)
    assert_allclose(named(ax, "test").get_offsets(), pairs(test["wt"], scaled))
    assert len(named(ax, "training").get_offsets()) == 28
    assert ax.lines[0].get_xdata()[-1] == cars["wt"].max()

    model = LinearRegression().fit(train["wt"][:, None], train["mpg"])
    ax = plot.curve(model, train["wt"], train["mpg"], test=(test["wt"], test["mpg"]))
    assert_array_equal(named(ax, "test").get_offsets(), pairs(test["wt"], test["mpg"]))


def test_other_columns_are_held_and_noted(cars):
    fit = lm("mpg ~ factor(cyl) + wt + hp", cars)
    ax = plot.curve(fit)
    grid, values = ax.lines[0].get_data()
    assert (ax.get_xlabel(), ax.get_title("right")) == ("wt", "at cyl = 8, hp = 123")
    assert_allclose(values, fit.coef @ [1, 0, 1, 0, 123] + fit.coef[3] * grid)
    grid, values = plot.curve(fit, along="hp", at={"cyl": 4, "wt": 2.5}).lines[0].get_data()
    assert_allclose(values, fit.coef @ [1, 0, 0, 2.5, 0] + fit.coef[4] * grid)


def test_pipeline_with_a_text_column(cars):
    table = pd.DataFrame({"box": np.where(cars["am"], "manual", "auto"), "wt": cars["wt"]})
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["box"]), remainder="passthrough"
    )
    ax = plot.curve(
        make_pipeline(encode, LinearRegression()).fit(table, cars["mpg"]), table, cars["mpg"]
    )
    twin = plot.curve(lm("mpg ~ box + wt", table.assign(mpg=cars["mpg"])))
    assert ax.get_title("right") == twin.get_title("right") == "at box = auto"
    assert_allclose(ax.lines[0].get_data(), twin.lines[0].get_data())


def test_dates_and_missing_values(rng):
    days = np.datetime64("2020-01-01") + np.arange(50)
    y = np.arange(50) + rng.normal(size=50)
    y[3] = np.nan
    table = {"day": days, "y": y}
    for rows in (None, table):
        ax = plot.curve(lm("y ~ day", table), rows, interval="confidence")
        assert len(clouds(ax)[0]) == 49
        assert_array_equal(ax.lines[0].get_xdata(), days)
        slope, start = np.polyfit(np.delete(np.arange(50), 3), np.delete(y, 3), 1)
        assert_allclose(ax.lines[0].get_ydata(), start + slope * np.arange(50), atol=1e-8)


@pytest.mark.parametrize("classes", [(0, 1), (False, True), ("auto", "manual"), (-1, 2)])
def test_logistic_curve(cars, classes):
    y, X = np.take(classes, cars["am"]), cars["wt"][:, None]
    table = {"wt": cars["wt"], "y": y}
    model = glm("factor(y) ~ wt" if -1 in classes else "y ~ wt", table, family="binomial")
    estimator = fastreg.LogisticRegression(C=np.inf).fit(X, y)
    for arguments in ((model,), (model, table), (estimator, X, y)):
        ax = plot.curve(*arguments, interval="confidence")
        grid, values = ax.lines[0].get_data()
        assert_allclose(
            band(ax, "95% confidence")[1:], model.predict({"wt": grid}, "confidence").T[1:]
        )
        assert_allclose(values, special.expit(12.04037 - 4.02397 * grid), atol=1e-5)
        assert_array_equal(clouds(ax)[0], pairs(cars["wt"], cars["am"]))
        assert ax.get_ylabel().lower().endswith(f"is {classes[1]}".lower())


def test_binomial_counts_are_shown_as_shares():
    table = {"dose": [1, 2, 3, 4], "dead": [1, 4, 6, 19], "alive": [9, 6, 4, 1]}
    fit = glm("cbind(dead, alive) ~ dose", table, family="binomial")
    for rows in (None, table):
        ax = plot.curve(fit, rows, interval="confidence")
        assert_allclose(clouds(ax)[0][:, 1], [0.1, 0.4, 0.6, 0.95])
        grid, *edges = band(ax, "95% confidence")
        assert_allclose(edges, fit.predict({"dose": grid}, "confidence").T[1:])


def test_a_probability_for_each_of_three_classes(cars):
    fit = fastreg.multinom("gear ~ wt", cars)
    ax = plot.curve(fit)
    assert legend(ax) == ["3", "4", "5"]
    expected = fit.predict({"wt": ax.lines[0].get_xdata()})
    assert_allclose([line.get_ydata() for line in ax.lines], expected.T)
    assert_array_equal(clouds(ax)[2][:, 0], cars["wt"][cars["gear"] == 5])


def test_offset(cars):
    X = cars["wt"][:, None]
    model = fastreg.PoissonRegressor().fit(X, cars["carb"], offset=np.log(cars["cyl"]))
    grid, values = plot.curve(model, X, cars["carb"], offset=2).lines[0].get_data()
    assert_allclose(values, np.exp(2 + model.intercept_ + model.coef_ * grid))


def test_bands_are_refused_where_they_would_be_wrong(cars):
    X, y = cars["wt"][:, None], cars["mpg"]
    for model in (
        fastreg.Ridge().fit(X, y),
        LinearRegression().fit(X[:20], y[:20]),
        LinearRegression().fit(X, y, cars["hp"]),
    ):
        with pytest.raises(ValueError, match="interval needs"):
            plot.curve(model, X, y, interval="confidence")
    assert not plt.get_fignums()


def test_bad_arguments(cars):
    fit, X, y = lm("mpg ~ wt + factor(cyl)", cars), cars["wt"][:, None], cars["mpg"]
    model, logged = LinearRegression().fit(X, y), lm("log(mpg) ~ wt", cars)
    for error, message, arguments, options in (
        (TypeError, "fit must be", (X, y), {}),
        (NotFittedError, "not fitted", (LinearRegression(), X, y), {}),
        (ValueError, "Pass X and y", (model,), {}),
        (ValueError, "y is missing", (model, X), {}),
        (ValueError, "5 rows, but X has 32", (model, X, y[:5]), {}),
        (ValueError, "expecting 1 features", (model, cars, "mpg"), {}),
        (ValueError, "2 targets", (LinearRegression().fit(X, pairs(y, y)), X, y), {}),
        (ValueError, "along names 'hp'", (fit,), {"along": "hp"}),
        (ValueError, "no factor", (fit,), {"along": "cyl"}),
        (ValueError, "at names 'hp'", (fit,), {"at": {"hp": 1}}),
        (ValueError, "needs 1 numeric", (lm("mpg ~ factor(cyl)", cars),), {}),
        (ValueError, "different responses", ([fit, logged],), {}),
        (ValueError, "Leave y out", (logged, cars, "mpg"), {}),
        (ValueError, "interval must be", (fit,), {"interval": "wide"}),
    ):
        with pytest.raises(error, match=message):
            plot.curve(*arguments, **options)


@pytest.fixture
def spoiled(rng):
    x = rng.uniform(-2, 2, 200)
    y = 3 * x + rng.uniform(-0.1, 0.1, 200)
    y[:10] += 30
    return x, y


@pytest.mark.parametrize("robust", ["RANSACRegressor", "TheilSenRegressor"])
def test_outliers(spoiled, robust):
    x, y = spoiled
    model = getattr(fastreg, robust)(random_state=0).fit(x[:, None], y)
    ax = plot.outliers(model, x, y)
    assert_array_equal(named(ax, "outliers").get_offsets(), pairs(x, y)[:10])
    assert_array_equal(named(ax, "inliers").get_offsets(), pairs(x, y)[10:])
    grid, values = named(ax, robust).get_data()
    assert_allclose(values, 3 * grid, atol=0.05)
    assert_polynomial(named(ax, "ordinary fit to all rows"), x, y, 1)


def test_outliers_of_a_pipeline_and_a_model(spoiled):
    x, y = spoiled
    model = make_pipeline(PolynomialFeatures(2), fastreg.RANSACRegressor(random_state=0))
    ax = plot.outliers(model.fit(x[:, None], y), x, y)
    assert_polynomial(named(ax, "ordinary fit to all rows"), x, y, 2)
    with pytest.raises(ValueError, match="fitted to 200 rows"):
        plot.outliers(model, x[:50], y[:50])
    ax = plot.outliers(lm("y ~ x", {"x": x, "y": y}))
    assert_array_equal(named(ax, "outliers").get_offsets(), pairs(x, y)[:10])
