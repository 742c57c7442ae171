import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastreg import anova, glm, lm, multinom
from fastreg.datasets import mtcars
from fastreg.exceptions import SeparationWarning
from tests.hard_cases import a, b, e, i, u


def test_every_form_of_binary_response_agrees():
    won = a + e > 0
    table = {"a": a, "won": won, "n": 1 * won, "word": np.where(won, "yes", "no")}
    for response in "won", "word", "cbind(n, 1 - n)":
        fit = glm(f"{response} ~ a", table, "binomial")
        assert_allclose(fit.coef, glm(a, 1.0 * won, "binomial").coef)
        assert_array_equal(fit.response, won)


def test_separation_is_named_and_has_a_one_sided_interval():
    table = {"a": a, "early": 1.0 * (i < 8), "y": (e > 0) | (i < 8)}
    with pytest.warns(SeparationWarning, match="'early'"):
        fit = glm("y ~ a + early", table, "binomial")
    assert (fit.separated, fit.converged) == (["early"], False)
    assert_allclose(fit.coef[:2], [-0.1241895, -0.0269219], 1e-5)
    assert np.isnan(fit.pvalues[2])
    assert "infinite" in str(fit.summary())
    low, high = fit.confint()[2]
    assert high == np.inf
    held = glm("y ~ a", table, "binomial", offset=low * table["early"])
    assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_a_separated_reference_level_makes_the_intercept_infinite():
    table = {"g": np.array(list("pqr"))[np.arange(200) % 3], "y": (i % 3 > 0) & (e > 0)}
    with pytest.warns(SeparationWarning, match="and the intercept are infinite"):
        fit = glm("y ~ g", table, "binomial")
    assert np.isnan([fit.se, np.diagonal(fit.vcov("HC0"))]).all()
    low, high = fit.confint()[0]
    assert low == -np.inf
    assert 2 * 67 * np.logaddexp(0, high) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-5)


def test_a_family_may_be_written_as_in_r():
    fit = glm("mpg ~ wt", mtcars(), 'Gamma(link = "log")')
    assert (fit.family, fit.link) == ("gamma", "log")
    assert glm("am ~ wt", mtcars(), "binomial(probit)").link == "probit"
    assert glm("am ~ wt", mtcars(), "binomial()").link == "logit"


def test_anova_where_the_empty_model_has_no_mean():
    fit = glm("mpg ~ 0 + wt + hp", mtcars(), "gamma")
    first = glm("mpg ~ 0 + wt", mtcars(), "gamma")
    assert_allclose(anova(fit)["Resid. Dev"], [np.inf, first.deviance, fit.deviance])


def test_the_bic_of_a_multinomial_counts_cases():
    counts = 1 + np.arange(200) % 3
    classes = np.digitize(a + e, [-1, 1])
    repeated = multinom(a.repeat(counts), classes.repeat(counts))
    assert multinom(a, classes, counts).bic == pytest.approx(repeated.bic)


def test_gaussian_family_is_least_squares():
    table = {"y": a + e, "a": a, "g": u > 0.5, "w": u * (i > 9)}
    ours, linear = glm("y ~ a * g", table, weights="w"), lm("y ~ a * g", table, weights="w")
    for name in "se", "pvalues", "aic", "cooks_distance", "fitted":
        assert_allclose(getattr(ours, name), getattr(linear, name), 1e-9)
    assert_allclose(ours.predict(interval="prediction"), linear.predict(interval="prediction"))


def test_an_offset_is_needed_again_to_predict(rng):
    table = {"a": a, "t": u, "n": rng.poisson(np.exp(a + u))}
    by_name, by_array = (glm("n ~ a", table, "poisson", offset=given) for given in ("t", u))
    assert_allclose(by_name.predict(table), by_array.predict(table, offset=u))
    assert_allclose(np.exp(by_name.predict(table, type="link")), by_name.fitted)
    with pytest.raises(ValueError, match="pass offset="):
        by_array.predict(table)


def test_intervals_of_means_are_ordered_under_a_falling_link():
    fit = glm("mpg ~ wt", mtcars(), "Gamma")
    rows = fit.predict({"wt": [-0.4, 3.0]}, "confidence")
    assert (rows[:, 1] < rows[:, 0]).all()
    assert (rows[:, 0] < rows[:, 2]).all()
    assert rows[0, 2] == np.inf


def test_overdispersion_is_diagnosed(rng):
    assert "dispersion" in glm(a, rng.poisson(np.exp(1 + a + b)), "poisson").diagnostics().failed
    assert not glm(a, rng.poisson(np.exp(1 + a)), "poisson").diagnostics(0.001)["dispersion"].failed


def test_doubtful_binomial_responses_warn():
    with pytest.warns(UserWarning, match="3 levels"):
        glm("factor(gear) ~ qsec", mtcars(), "binomial")
    with pytest.warns(UserWarning, match="whole numbers"):
        glm(a, u, "binomial")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: glm("mpg ~ wt", d, "binomial"), "Cannot use mpg.*from 0 to 1"),
        (lambda d: glm("am ~ wt", d, "logistic"), "family must be one of"),
        (lambda d: glm("am ~ wt", d, "binomial", "cauchy"), "^link must be one of"),
        (lambda d: glm("am ~ wt", d, "binomial(probit)", "logit"), "Give one link"),
        (lambda d: glm("carb ~ wt", d, "poisson", "logit"), "gives means below 1"),
        (lambda d: glm("cbind(am, -vs) ~ wt", d, "binomial"), "None may be negative"),
        (lambda d: glm("factor(am) ~ wt", d, "poisson"), "needs one numeric column"),
        (lambda d: glm("am ~ wt", d, "binomial").predict(d, "prediction"), "gaussian family"),
        (lambda d: multinom("mpg ~ wt", d), "is continuous"),
        (lambda d: multinom("I(0 * am) ~ wt", d), "single class"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(mtcars())


@pytest.mark.parametrize("terms", ["wt + I(2 * wt) + carb", "0 + drat + wt", "1"])
def test_two_classes_are_logistic_regression(terms):
    ours, logistic = multinom(f"vs ~ {terms}", mtcars()), glm(f"vs ~ {terms}", mtcars(), "binomial")
    assert ours.names == logistic.names
    assert_allclose(ours.coef, logistic.coef, 1e-7)
    assert_allclose(ours.vcov(), logistic.vcov(), 1e-6)
    assert_allclose(ours.fitted[:, 1], logistic.fitted, 1e-7)
    assert_allclose(anova(ours)["Resid. Dev"], anova(logistic)["Resid. Dev"])


def test_classes_are_predicted_as_labels():
    fit = multinom("y ~ a", {"a": a, "y": np.array(list("abc"))[np.digitize(a + e, [-1, 1])]})
    assert fit.predict({"a": [-3, np.nan, 3]}, type="class").tolist() == ["a", None, "c"]
    assert np.isnan(fit.predict({"a": [np.nan]})).all()
    assert fit.coef_matrix.shape == (2, 2)
