import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastreg
from fastreg import LinearRegression, glm, lm, plot
from tests.plot.drawn import clouds, named, pairs


def marked(ax):
    return {int(text.get_text()) for text in ax.texts}


@pytest.mark.parametrize("kind", ["model", "estimator", "pipeline"])
def test_the_four_plots_of_least_squares(cars, kind):
    X, y, w = pairs(cars["wt"], cars["hp"]), cars["mpg"], cars["gear"]
    if kind == "model":
        axes = lm("mpg ~ wt + hp", cars, weights="gear").plot()
    elif kind == "estimator":
        axes = plot.residuals(LinearRegression().fit(X, y, w), X, y, sample_weight=w)
    else:
        model = make_pipeline(StandardScaler(), LinearRegression())
        axes = plot.residuals(
            model.fit(X, y, linearregression__sample_weight=w), X, y, sample_weight=w
        )
    Q = np.linalg.qr(np.sqrt(w)[:, None] * pairs(np.ones(32), X))[0]
    h, fitted = (Q**2).sum(axis=1), Q @ Q.T @ (np.sqrt(w) * y) / np.sqrt(w)
    e = np.sqrt(w) * (y - fitted)
    r = e / np.sqrt(e @ e / 29 * (1 - h))
    expected = [
        pairs(fitted, e),
        pairs(stats.norm.ppf((np.arange(32) + 0.5) / 32), np.sort(r)),
        pairs(fitted, np.sqrt(np.abs(r))),
        pairs(h, r),
    ]
    assert axes.shape == (2, 2)
    for ax, points, size in zip(axes.flat, expected, [e, r, r, r**2 * h / (1 - h)], strict=True):
        assert_allclose(clouds(ax)[0], points, atol=1e-9)
        assert marked(ax) == set(np.argsort(np.abs(size))[-3:])
        assert ax.get_xlabel()
        assert ax.get_ylabel()
    h, r = axes[1, 1].lines[1].get_data()
    assert_allclose((r**2 * h / (3 * (1 - h)))[np.isfinite(h)], 0.5)


def test_rows_keep_their_positions_in_the_data(cars):
    cars["mpg"][[0, 20]], weights = [np.nan, 90], np.arange(32) != 5
    ax = lm("mpg ~ wt", cars, weights=weights).plot(which="order")
    assert_array_equal(clouds(ax)[0][:, 0], np.delete(np.arange(32), [0, 5]))
    assert 20 in marked(ax)


def test_the_trend_shows_a_missing_term(rng):
    x = rng.uniform(-1, 1, 3000)
    ax = lm("y ~ x", {"x": x, "y": 10 * x + x**2 + rng.normal(0, 0.05, 3000)}).plot(which="fitted")
    fitted, trend = ax.lines[0].get_data()
    assert_allclose(trend, ((fitted - 1 / 3) / 10) ** 2 - 1 / 3, atol=0.05)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_residuals_of_a_glm(cars, family):
    X, y = cars["wt"][:, None], cars["am" if family == "binomial" else "carb"]
    model = glm(X, y, family=family)
    eta = model.coef[0] + model.coef[1] * cars["wt"]
    if family == "binomial":
        estimator, mu = fastreg.LogisticRegression(C=np.inf), special.expit(eta)
        deviance = -2 * stats.bernoulli.logpmf(y, mu)
    else:
        estimator, mu = fastreg.PoissonRegressor(alpha=0), np.exp(eta)
        deviance = 2 * (stats.poisson.logpmf(y, y) - stats.poisson.logpmf(y, mu))
    variance = mu * (1 - mu) if family == "binomial" else mu
    leverage = np.sum(np.linalg.qr(np.sqrt(variance)[:, None] * pairs(np.ones(32), X))[0] ** 2, 1)
    for arguments in ((model,), (model, X, y), (estimator.fit(X, y), X, y)):
        ax, qq = plot.residuals(*arguments, which=["fitted", "qq"])
        assert_allclose(clouds(ax)[0], pairs(eta, (y - mu) / np.sqrt(variance)), atol=1e-6)
        shrunk = 1 if arguments[0] is model and len(arguments) > 1 else 1 - leverage
        assert_allclose(clouds(qq)[0][:, 1], np.sort(np.sqrt(deviance / shrunk)), atol=1e-6)
        assert_allclose(clouds(qq)[0][:, 0], stats.halfnorm.ppf((np.arange(32) + 0.5) / 32))


def test_each_of_three_classes_against_the_rest(cars):
    fit = fastreg.multinom("gear ~ wt", cars)
    eta, r = clouds(fit.plot()[0, 0])[0].T
    hits = (cars["gear"][:, None] == [3, 4, 5]).ravel()
    assert_allclose(special.expit(eta), fit.fitted.ravel())
    p = fit.fitted.ravel()
    assert_allclose(r, (hits - p) / np.sqrt(p * (1 - p)))


def test_order_stands_in_where_leverage_is_unknown(cars):
    X, y = pairs(cars["wt"], cars["hp"]), cars["mpg"]
    for model, rows in (
        (fastreg.KernelRegression().fit(X, y), X),
        (fastreg.Lasso().fit(X, y), sparse.csr_array(X)),
        (LinearRegression().fit(X[:20], y[:20]), X),
    ):
        e = y - model.predict(X)
        ax = plot.residuals(model, rows, y)[1, 1]
        assert_allclose(clouds(ax)[0], pairs(np.arange(32), e / np.sqrt(np.mean(e**2))))


@pytest.mark.parametrize(
    ("formula", "n"),
    [("mpg ~ 1", 32), ("wt ~ I(2 * wt)", 32), ("mpg ~ wt", 2), ("I(0 * mpg) ~ wt", 9)],
)
def test_degenerate_fits_show_their_residuals(cars, formula, n):
    fit = lm(formula, {name: column[:n] for name, column in cars.items()})
    assert_allclose(clouds(fit.plot()[0, 0])[0], pairs(fit.fitted, fit.residuals()))


def test_rows_of_leverage_one_are_not_hidden(cars):
    ax = lm("mpg ~ factor(carb)", cars).plot(which="leverage")
    assert_array_equal(named(ax, "fitted exactly").get_offsets(), [[1, 0], [1, 0]])


def test_given_axes(cars):
    fit, (_, axes) = lm("mpg ~ wt", cars), plt.subplots(1, 4)
    assert fit.plot(ax=axes) is axes
    assert [len(clouds(ax)[0]) for ax in axes] == [32] * 4
    with pytest.raises(ValueError, match="which names 4 plot"):
        fit.plot(ax=axes[0])
    with pytest.raises(ValueError, match="which must be one of"):
        fit.plot(which="cook")
    assert len(plt.get_fignums()) == 1
