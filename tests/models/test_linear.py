import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg
from fastreg import anova, drop1, lm, lrtest
from fastreg.datasets import mtcars
from tests import nist
from tests.hard_cases import a, b, e, i, u

FITS = {
    "lm": lambda d: lm("y ~ poly(x, 2) + g + z", d, weights="w"),
    "glm": lambda d: fastreg.glm("n ~ x * g + offset(z)", d, "quasipoisson"),
    "ridge": lambda d: fastreg.ridge("y ~ x + g", d, 0.1),
    "multinom": lambda d: fastreg.multinom("g ~ x + scale(z)", d),
    "step": lambda d: fastreg.step(lm("y ~ x + g + z", d)),
    "arrays": lambda d: lm(np.column_stack([d["x"], d["z"]]), d["y"]),
}


@pytest.fixture
def data(rng):
    x, z, noise = rng.normal(size=(3, 60))
    table = {"y": x + noise, "x": x, "z": z, "g": rng.choice(list("pqr"), 60)}
    return table | {"w": rng.uniform(1, 2, 60), "n": rng.poisson(3, 60), "firm": np.arange(60) // 6}


@pytest.mark.parametrize("name", nist.BEST_DIGITS)
def test_certified_errors(reference_data, name):
    problem = nist.load(reference_data, name)
    table = {f"x{j}": x for j, x in enumerate(problem.X.T)} | {"y": problem.y}
    fit = lm(f"y ~ . + {int(problem.has_intercept)}", table)
    assert nist.digits(fit.se, problem.se) >= (6.5 if name == "Filip" else 12)
    assert nist.digits(fit.coef, problem.coef) >= nist.BEST_DIGITS[name] - 0.5
    assert fit.leverage.sum() == pytest.approx(fit.rank, rel=1e-6)


def test_dummy_trap_is_reported():
    X = np.c_[np.eye(2)[np.arange(200) % 2], a]
    fit = lm(X, a + i % 2 + e)
    assert (fit.rank, fit.df_resid, fit.aliased) == (3, 197, ["x2"])
    assert_allclose(fit.coef[1:], [-1.0176094, np.nan, 0.94163216], 1e-7)
    assert np.isnan(fit.se[2])
    assert "depend on earlier ones: 'x2'" in str(fit.summary())
    assert_allclose(fit.predict(X), fit.fitted)
    with pytest.warns(UserWarning, match="does not determine the predictions for 1 row"):
        fit.predict([[1, 1, 0], [0, 1, 50]])


def test_rows_of_zero_weight_do_not_count():
    fit, first = lm(a, a + e, weights=1.0 * (i < 50)), lm(a[:50], (a + e)[:50])
    assert fit.df_resid == 48
    assert_allclose(fit.se, [0.1337122, 0.1178844], 1e-6)
    assert_allclose([fit.aic, fit.bic, fit.adj_r2], [first.aic, first.bic, first.adj_r2])
    assert_allclose(fit.vcov("HC1"), first.vcov("HC1"))
    assert_allclose(fit.vcov("newey-west"), first.vcov("newey-west"))
    assert_allclose(fit.vcov(cluster=i // 10), first.vcov(cluster=i[:50] // 10))
    assert str(fit.diagnostics()) == str(first.diagnostics())


def test_integer_powers_do_not_wrap():
    fit = lm("y ~ I(x**2)", {"x": 500 * np.arange(200, dtype="int32"), "y": i**2 + e})
    assert_allclose(fit.coef, [-0.0021571087, 3.9999681e-6], 1e-7)


def test_new_data_is_matched_by_name():
    table = pd.DataFrame({"a": a, "b": b, "g": np.where(u < 0.5, "p", "q")})
    fit = lm(table[["a", "b"]], a - b + e)
    assert_allclose(fit.predict(table[["b", "a"]]), fit.fitted)
    with pytest.raises(ValueError, match="never saw: 'z'"):
        lm("a ~ g", table).predict({"g": ["p", "z"]})


def test_a_timestamp_costs_no_digits(data):
    near, far = (lm("y ~ t + g", data | {"t": start + np.arange(60.0)}) for start in (0, 1.7e9))
    assert_allclose(far.leverage, near.leverage, 1e-10)
    assert_allclose(far.vcov("HC3")[1:, 1:], near.vcov("HC3")[1:, 1:], 1e-6)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_missing_rows_are_dropped_and_predicted_as_nan(data, library):
    data["x"][[3, 8]] = np.nan
    fit = lm("y ~ x + g", library(data))
    assert (fit.n_dropped, fit.nobs) == (2, 58)
    assert "2 row(s) with missing values" in str(fit)
    rows = fit.predict(library(data), interval="prediction")
    assert np.isnan(rows[[3, 8]]).all()
    assert_allclose(rows[fit.rows], fit.predict(fit.predictors, interval="prediction"))
    assert np.isnan(fit.predict({"x": [np.nan], "g": ["p"]}, "confidence")).all()


@pytest.mark.parametrize("name", FITS)
def test_a_fit_ignores_later_changes_to_the_table(data, name):
    expected, fit = FITS[name]({k: v.copy() for k, v in data.items()}), FITS[name](data)
    for values in data.values():
        values[:] = values[::-1]
    assert str(fit) == str(expected)
    assert_array_equal(fit.residuals(), expected.residuals())
    assert_array_equal(fit.predict(fit.predictors), expected.predict())


def test_other_columns_of_a_changed_table_are_refused(data):
    table = pd.DataFrame(data)
    fit = lm("y ~ x", table)
    table.insert(0, "later", table["firm"])
    assert_array_equal(fit.vcov(cluster="later"), fit.vcov(cluster=data["firm"]))
    table.iloc[:] = table.iloc[::-1].reset_index(drop=True)
    with pytest.raises(ValueError, match="table has changed"):
        fit.vcov(cluster="firm")
    with pytest.raises(ValueError, match="table has changed"):
        fastreg.step(fit, "~ . + z")


@pytest.mark.parametrize("name", FITS)
def test_pickles_hold_public_classes_and_only_the_used_columns(data, name):
    data["z"][5] = np.nan
    fit = FITS[name](data | {"secret": np.full(60, "hidden")})
    report, saved = str(fit), pickle.dumps(fit)
    texts = {arg for _, arg, _ in pickletools.genops(saved) if isinstance(arg, str)}
    assert {text for text in texts if "fastreg" in text} == {"fastreg.models"}
    assert not texts & {"secret", "hidden"}
    loaded = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert str(loaded) == report
    options = {} if name == "multinom" else {"interval": "confidence"}
    new = fit.predictors
    assert_array_equal(loaded.predict(new, **options), fit.predict(new, **options))
    assert_array_equal(loaded.confint(), fit.confint())
    if name != "ridge":
        assert str(drop1(loaded)) == str(drop1(fit))


def test_names_are_escaped_in_html(data):
    table = {"y": data["y"], "<i>": data["x"], "g": np.where(data["z"] > 0, "<script>", "&")}
    fit = lm("y ~ .", table)
    for report in fit, anova(fit), drop1(fit), fit.diagnostics(), fastreg.step(fit).steps:
        assert "<i>" not in report._repr_html_()
        assert "<script>" not in report._repr_html_()
    assert "&lt;script&gt;" in fit._repr_html_()


@pytest.mark.parametrize("formula", ["y ~ 0", "y ~ 1", "y ~ x", "y ~ x + z + w + g", "y ~ 0 + g"])
@pytest.mark.parametrize("y", [[1, 2, 4], [0, 0, 0]])
@pytest.mark.parametrize("model", [lm, fastreg.glm])
def test_degenerate_models_still_report(model, formula, y):
    table = {"y": y, "x": [1, 2, 4], "z": [0, 1, 0], "w": [5, 5, 5], "g": ["a", "b", "b"]}
    fit = model(formula, table)
    for report in fit, anova(fit), drop1(fit), fit.diagnostics():
        assert fit.formula in str(report)
    assert fit.confint().shape == (len(fit.coef), 2)
    assert fit.vcov("HC1").shape == fit.vcov().shape
    assert fit.leverage.sum() == pytest.approx(fit.rank)
    assert fit.predict(table, "prediction").shape == (3, 3)


@pytest.mark.parametrize("test", [anova, lrtest])
def test_models_of_different_data_are_not_compared(data, test):
    data["x"][0] = data["z"][1] = np.nan
    small = lm("y ~ x", data)
    for formula, cause in ("y ~ x + z", "rows"), ("y ~ z + g", "rows"), ("n ~ x + g", "responses"):
        with pytest.raises(ValueError, match=f"different.* {cause}"):
            test(small, lm(formula, data))
    with pytest.raises(ValueError, match="different weights"):
        test(small, lm("y ~ x + g", data, weights="w"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.vcov("HC9"), "kind must be one of"),
        (lambda fit: fit.vcov("cluster"), "need cluster="),
        (lambda fit: fit.vcov("HC1", lags=2), "lags= belongs to"),
        (lambda fit: fit.vcov(lags=32), "less than the 32"),
        (lambda fit: fit.vcov(cluster="gaer"), "Did you mean gear"),
        (lambda fit: fit.vcov(cluster=np.ones(32)), "single group"),
        (lambda fit: fit.residuals("raw"), "kind must be one of"),
        (lambda fit: fit.predict(interval="mean"), "interval must be one of"),
        (lambda fit: drop1(fit, "~ hp"), "not in the model: 'hp'"),
        (lambda fit: anova(fit, fastreg.glm("mpg ~ 1", mtcars(), "gamma")), "of one kind"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(lm("mpg ~ wt", mtcars()))


@pytest.mark.parametrize(
    "fault", ["linearity", "autocorrelation", "constant variance", "normality"]
)
def test_diagnostics_find_a_planted_fault(fault):
    noise = {
        "linearity": e + 0.5 * a**2,
        "autocorrelation": e + np.roll(e, 1),
        "constant variance": e * np.exp(a / 2),
        "normality": u,
    }
    assert fault in lm(a, 3 * a + noise[fault]).diagnostics().failed
    assert not lm(a, 3 * a + e).diagnostics()[fault].failed


def test_diagnostics_name_collinear_terms_and_influential_rows():
    y = a + e + 12 * (i == 70)
    y[3] = np.nan
    found = lm("y ~ a + near + u", {"y": y, "a": a, "near": a + b / 20, "u": u}).diagnostics()
    assert "'a', 'near' (VIF" in found["collinearity"].advice
    assert found.influential.tolist() == [70]
    assert found.to_frame().loc["influence", "failed"]
