import math
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from fastreg import datasets, lrtest, mle
from fastreg.exceptions import ConvergenceWarning
from tests.reference import nist_nonlinear as nist

Y = np.random.default_rng(0).normal(2, 3, 1000)
START = {"mu": 0, "sigma": 1}
CUTOFF = stats.chi2.ppf(0.95, 1)
QUICK = ["Chwirut1", "DanWood", "Eckerle4", "Gauss2", "Hahn1", "MGH10"]
QUICK += ["Misra1a", "Misra1c", "Nelson", "Rat43", "Thurber"]


def normal(mu, sigma, y=Y):
    return len(y) * np.log(sigma * np.sqrt(2 * np.pi)) + np.sum((y - mu) ** 2) / (2 * sigma**2)


def assert_normal_fit(fit, y=Y):
    assert fit.converged
    assert_allclose(fit.coef, [y.mean(), y.std()], rtol=1e-7)
    assert_allclose(fit.se, y.std() / np.sqrt([len(y), 2 * len(y)]), rtol=1e-5)


@pytest.mark.parametrize("method", [None, "L-BFGS-B", "BFGS", "CG", "Nelder-Mead", "SANN"])
def test_normal_mean_and_deviation(method):
    fit = mle(normal, START, lower={"sigma": 0}, method=method, nobs=1000)
    assert_normal_fit(fit)
    loglik = stats.norm.logpdf(Y, Y.mean(), Y.std()).sum()
    assert_allclose([fit.loglik, fit.aic], [loglik, 4 - 2 * loglik])
    assert_allclose(fit.bic, 2 * np.log(1000) - 2 * loglik)


@pytest.mark.parametrize("unit", [1e-12, 1e-5, 1e6, 1e12])
def test_units_do_not_matter(unit):
    fit = mle(lambda mu, sigma: normal(mu, sigma, unit * Y), START, lower=[None, 0])
    assert_normal_fit(fit, unit * Y)


def test_start_on_a_bound_where_the_likelihood_is_undefined():
    assert_normal_fit(mle(normal, {"mu": 0, "sigma": 0}, lower={"sigma": 0}))


def test_domain_errors_mark_the_edge():
    fit = mle(lambda p: -math.log(p) - 999_999 * math.log1p(-p), {"p": 0.5})
    assert_allclose([*fit.coef, *fit.se], 1e-6, rtol=1e-5)


def test_an_easy_problem_takes_few_evaluations():
    assert mle(normal, START).n_evaluations < 120


def test_errors_of_almost_collinear_parameters():
    t = np.arange(1000.0)
    y = 0.5 * t + Y
    fit = mle(lambda a, b, s: normal(a + b * (1.7e9 + t), s, y), {"a": 0, "b": 0, "s": 1})
    line = stats.linregress(t, y)
    assert_allclose(fit.coef[1], line.slope, rtol=1e-7)
    assert_allclose(fit.se[1], line.stderr * np.sqrt(998 / 1000), rtol=1e-3)


def test_single_precision_likelihood():
    fit = mle(lambda mu, sigma: np.float32(normal(mu, sigma)), START)
    assert_allclose(fit.coef, [Y.mean(), Y.std()], rtol=1e-4)
    assert_allclose(fit.se, Y.std() / np.sqrt([1000, 2000]), rtol=1e-2)


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in QUICK for form in ("bounded", "log", "profiled")]
    + [("Bennett5", "log"), ("Lanczos1", "bounded"), ("Lanczos3", "profiled")],
)
def test_nist(reference_data, name, form):
    problem = nist.read(reference_data / "nist_nonlinear" / f"{name}.dat")
    fit, p = mle(**nist.likelihood(problem, problem.starts[1], form)), len(problem.certified)
    assert fit.converged
    assert_allclose(fit.coef[:p], problem.certified, rtol=1e-5)
    # Lanczos1's residuals are a few hundred roundings, so its likelihood has two decimals.
    rtol = 0.1 if name == "Lanczos1" else 3e-4
    assert_allclose(fit.se[:p], nist.observed_errors(problem), rtol=rtol)


def test_a_ridge_where_two_decays_merge_is_not_taken_for_the_maximum(reference_data):
    problem = nist.read(reference_data / "nist_nonlinear" / "Lanczos1.dat")
    fit = mle(**nist.likelihood(problem, problem.starts[0], "log"))
    assert_allclose(np.sort(fit.coef[:6]), np.sort(problem.certified), rtol=1e-5)


def test_logistic_regression_gives_the_figures_of_r():
    cars = datasets.mtcars()

    def nll(a, cyl, hp, wt):
        eta = a + cyl * cars["cyl"] + hp * cars["hp"] + wt * cars["wt"]
        return np.sum(np.logaddexp(0, eta) - cars["am"] * eta)

    start = dict.fromkeys(["a", "cyl", "hp", "wt"], 0)
    large, small = mle(nll, start), mle(nll, start, fixed={"cyl": 0, "hp": 0})
    assert_allclose(large.coef, [19.702883, 0.487598, 0.032592, -9.149471], atol=1e-6)
    assert_allclose(large.se, [8.1164, 1.0716, 0.018861, 4.1533], rtol=1e-4)
    test = lrtest(small, large)
    assert_allclose([test.statistic, test.df, test.pvalue], [9.334593, 2, 0.0093976], rtol=1e-5)
    assert small.names == ["a", "wt"]
    assert nll(**small.params) == -small.loglik
    assert "Fixed: cyl = 0, hp = 0" in repr(small)
    for end in large.confint()[3]:
        assert_allclose(lrtest(mle(nll, start, fixed={"wt": end}), large).pvalue, 0.05, rtol=1e-5)


def test_intervals_of_a_small_normal_sample():
    y = Y[:8]
    fit = mle(lambda mu, sigma: normal(mu, sigma, y), START, lower={"sigma": 0})
    mean, ratio = fit.confint()[0], fit.confint()[1] / y.std()
    assert_allclose(mean, y.mean() + y.std() * np.sqrt(np.expm1(CUTOFF / 8)) * np.array([-1, 1]))
    assert_allclose(8 * (2 * np.log(ratio) + ratio**-2 - 1), CUTOFF, rtol=1e-6)
    assert_allclose(np.diff(fit.confint(0.9, "wald")).ravel(), 2 * stats.norm.ppf(0.95) * fit.se)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_parameter_on_its_bound(unit):
    def nll(mu, sigma):
        assert mu <= 0
        assert sigma >= 0
        return normal(mu, sigma, unit * Y)

    fit = mle(nll, {"mu": -1, "sigma": 1}, lower={"sigma": 0}, upper={"mu": 0})
    sigma = unit * np.sqrt(np.mean(Y**2))
    assert (fit.converged, fit.on_bound) == (True, ["mu"])
    assert_allclose(fit.coef, [0, sigma], rtol=1e-7)
    assert_allclose(fit.se, [np.nan, sigma / np.sqrt(2000)], rtol=1e-5)
    assert fit.confint()[0, 1] == 0
    assert "On a bound, so without a standard error: mu" in repr(fit)


def test_many_bounds_agree_with_non_negative_least_squares(rng):
    X = rng.normal(size=(60, 10)) + rng.normal(size=(60, 1))
    y = X @ rng.normal(size=10) + rng.normal(size=60)
    start = {f"b{j}": 0 for j in range(10)}
    fit = mle(lambda **b: np.sum((y - X @ list(b.values())) ** 2) / 2, start, lower=0)
    assert_allclose(fit.coef, optimize.nnls(X, y)[0], rtol=1e-6)


def test_nothing_free():
    fit = mle(normal, {}, fixed=START)
    assert (fit.n_params, fit.loglik, fit.confint().shape) == (0, -normal(0, 1), (0, 2))
    assert mle(normal, START, lower={"mu": 0}, upper={"mu": 0}).fixed == {"mu": 0}


@pytest.mark.parametrize(
    ("mean", "flat"),
    [(lambda a, b: a + b, ["a", "b"]), (lambda a, b: a * b, ["a", "b"]), (lambda a, b: a, ["b"])],
)
def test_flat_directions_are_named(mean, flat):
    with pytest.warns(ConvergenceWarning, match=f"flat along {', '.join(flat)}:"):
        fit = mle(lambda a, b, s: normal(mean(a, b), s), {"a": 1, "b": 1, "s": 1})
    assert (fit.converged, fit.flat) == (False, flat)
    assert_allclose(mean(*fit.coef[:2]), Y.mean())
    assert_allclose(fit.se[1:], [np.nan, Y.std() / np.sqrt(2000)], rtol=1e-3)


@pytest.mark.parametrize(
    "nll",
    [
        lambda mu, sigma: -normal(mu, sigma),
        lambda mu, sigma: mu + sigma,
        lambda mu, sigma: np.logaddexp(0, -np.sign(Y[:20]) * (mu + sigma * Y[:20])).sum(),
    ],
    ids=["wrong sign", "unbounded", "separation"],
)
def test_no_maximum_is_not_convergence(nll):
    with pytest.warns(ConvergenceWarning):
        fit = mle(nll, START)
    assert not fit.converged
    assert np.isnan(fit.se).all()
    assert -fit.loglik < nll(**START)


def test_a_kink_has_no_standard_error():
    with pytest.warns(ConvergenceWarning, match="kink"):
        fit = mle(lambda m, b: 99 * np.log(b) + np.abs(Y[:99] - m).sum() / b, {"m": 0, "b": 1})
    assert_allclose(fit.coef[0], np.median(Y[:99]), rtol=1e-5)
    assert np.isnan(fit.se[0])


def test_a_pickle_holds_everything_but_the_function():
    fit = mle(lambda mu, sigma: normal(mu, sigma), START)
    saved = pickle.dumps(fit)
    texts = {text for _, text, _ in pickletools.genops(saved) if isinstance(text, str)}
    assert {text for text in texts if "fastreg" in text} == {"fastreg.models"}
    loaded = pickle.loads(saved)
    assert repr(loaded) == repr(fit)
    with pytest.raises(ValueError, match="not saved"):
        loaded.confint()
    loaded.nll = normal
    assert_allclose(loaded.confint(), fit.confint())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0, 1]}, "start must be a dict"),
        ({"start": {"mu": 0}}, "missing a required argument: 'sigma'"),
        ({"start": {"mu": [0, 1], "sigma": 1}}, "must be one number"),
        ({"start": {"mu": 0, "sigma": -1}}, "nll is nan at the starting values"),
        ({"lower": {"sd": 0}}, "lower names 'sd'"),
        ({"lower": [0]}, "1 values for the 2 parameters"),
        ({"lower": 1}, "'mu', 0, is outside its bounds"),
        ({"lower": 0, "upper": -1}, "lower <= upper"),
        ({"method": "newton"}, "method must be one of"),
        ({"nll": lambda mu, sigma: Y - mu}, "Sum its terms"),
        ({"nll": lambda mu, sigma: Y + np.ones(2)}, "broadcast"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mle(**{"nll": normal, "start": START, **change})
