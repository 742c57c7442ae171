import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fastreg
from fastreg import plot
from tests.plot.drawn import band, legend, named


@pytest.fixture
def data(rng):
    X = rng.normal(size=(60, 3)) * [1, 2, 3]
    return X, 5 + X @ [2, -1, 0] + rng.normal(size=60)


@pytest.mark.parametrize("name", ["ridge_path", "lasso_path", "logistic_path"])
def test_path_results(data, name):
    X, y = data
    result = getattr(fastreg, name)(X, y > 5 if name == "logistic_path" else y)
    ax, order = plot.path(result, names="abc"), np.argsort(result[0])
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "C" if "logistic" in name else "alpha")
    for label, coefs in zip("abc", result[1], strict=True):
        assert_array_equal(named(ax, label).get_data(), [result[0][order], coefs[order]])


@pytest.mark.parametrize(
    "model",
    [
        fastreg.Ridge(1e9, standardize=True),
        fastreg.Ridge(positive=True, penalty_factor=[1, 2, 3]),
        fastreg.Lasso(1e-6, penalty_factor=[1, 0, 3]),
        fastreg.ElasticNet(0.1, l1_ratio=0.3, fit_intercept=False),
        fastreg.LogisticRegression(penalty="l1", class_weight={"high": 3, "low": 1}),
        fastreg.LogisticRegression(C=0.5),
    ],
    ids=repr,
)
def test_the_path_of_an_estimator_has_its_settings(data, model):
    X, y = data
    parameter = "C" if hasattr(model, "C") else "alpha"
    y, w = np.where(y > 5, "high", "low") if parameter == "C" else y, np.linspace(1, 2, 60)
    ax = plot.path(model.fit(X, y, w), X, y, sample_weight=w)
    grid, chosen = ax.lines[0].get_xdata(), getattr(model, parameter)
    assert grid[0] <= chosen <= grid[-1]
    assert ax.lines[-1].get_xdata()[0] == chosen
    for j in (0, 40, 99):
        expected = clone(model).set_params(**{parameter: grid[j]}).fit(X, y, w).coef_.ravel()
        assert_allclose([line.get_ydata()[j] for line in ax.lines[:3]], expected, 1e-5, 1e-9)


def test_ridge_model(cars):
    fit = fastreg.ridge("mpg ~ wt + hp + disp", cars)
    grid, values = named(plot.path(fit), "hp").get_data()
    other = fastreg.ridge("mpg ~ wt + hp + disp", cars, lam=grid[60])
    assert values[60] == pytest.approx(other.coef[2])
    ax = plot.cross_validation(fit)
    assert ax.lines[0].get_ydata()[60] == pytest.approx(other.gcv)
    assert ax.lines[1].get_xdata()[0] == fit.lam


def test_only_the_largest_are_named(cars):
    X = {"wt": cars["wt"], "drat": cars["drat"]}
    model = make_pipeline(fastreg.PolynomialFeatures(3, include_bias=False), fastreg.RidgeCV())
    ax = plot.path(model.fit(X, cars["mpg"]), X, cars["mpg"])
    others = named(ax, "2 more").get_segments()
    assert max(np.abs(s[:, 1]).max() for s in others) < min(
        np.abs(line.get_ydata()).max() for line in ax.lines[:7]
    )
    assert {"wt", "wt drat"} <= set(legend(ax))


def test_a_path_for_each_class(cars):
    X = cars["wt"][:, None]
    ax = plot.path(fastreg.LogisticRegression().fit(X, cars["gear"]), X, cars["gear"], names=["wt"])
    assert legend(ax) == ["wt (3)", "wt (4)", "wt (5)", "C = 1"]


def assert_curve(ax, line, model, parameter, X, y, scoring, cv=4):
    grid, values = line.get_data()
    sign = -1 if scoring.startswith("neg_mean") else 1
    scores = sign * np.array(
        [
            cross_val_score(model.set_params(**{parameter: g}), X, y, cv=cv, scoring=scoring)
            for g in grid
        ]
    )
    assert ax.get_xscale() == "log"
    assert_allclose(values, scores.mean(axis=1), 1e-6)
    return scores


def test_lasso_curve_and_its_errors(data):
    model = fastreg.LassoCV(alphas=3, cv=4, rule="1se").fit(*data)
    ax = plot.cross_validation(make_pipeline(model))
    errors = assert_curve(
        ax, ax.lines[0], fastreg.Lasso(), "alpha", *data, "neg_mean_squared_error"
    )
    mean, error = errors.mean(axis=1), errors.std(axis=1, ddof=1) / 2
    assert_allclose(band(ax, "± 1 standard error")[1:], [mean - error, mean + error])
    assert ax.lines[1].get_xdata()[0] == model.alpha_


@pytest.mark.parametrize("alphas", [3, [0.1, 1, 0.01]])
def test_a_curve_for_each_ratio(data, alphas):
    ax = plot.cross_validation(
        fastreg.ElasticNetCV(l1_ratio=[0.2, 1], alphas=alphas, cv=4).fit(*data)
    )
    model, line = fastreg.ElasticNet(l1_ratio=0.2), named(ax, "l1_ratio = 0.2")
    assert_curve(ax, line, model, "alpha", *data, "neg_mean_squared_error")


@pytest.mark.parametrize(("cv", "measure"), [(None, "Mean squared error"), (4, "R²")])
def test_ridge_curve(data, cv, measure):
    X, y = data[0][:12], data[1][:12]
    ax = plot.cross_validation(fastreg.RidgeCV([10, 0.1], cv=cv).fit(X, y))
    scoring = "r2" if cv else "neg_mean_squared_error"
    assert_curve(ax, ax.lines[0], fastreg.Ridge(), "alpha", X, y, scoring, cv or 12)
    assert measure in ax.get_ylabel()


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("ratios", [None, [0, 1]])
def test_logistic_curve(data, legacy, ratios):
    X, y = data[0], data[1] > 5
    options = {"l1_ratios": ratios, "use_legacy_attributes": legacy, "scoring": "neg_log_loss"}
    ax = plot.cross_validation(
        fastreg.LogisticRegressionCV(Cs=[0.1, 1, 5], cv=4, **options).fit(X, y)
    )
    assert_curve(ax, ax.lines[0], fastreg.LogisticRegression(), "C", X, y, "neg_log_loss")


def test_bad_arguments(data):
    with pytest.raises(TypeError, match="path needs a ridge"):
        plot.path(fastreg.LinearRegression().fit(*data), *data)
    with pytest.raises(TypeError, match="cross_validation needs"):
        plot.cross_validation(fastreg.Lasso().fit(*data))
    with pytest.raises(ValueError, match="names has 1 entries"):
        plot.path(fastreg.ridge_path(*data), names=["a"])
