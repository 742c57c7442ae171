"""The optimum is reached whatever the units, the shape and the storage of the data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import solvers
from fastreg._factor import Factor
from fastreg.exceptions import ConvergenceWarning
from fastreg.solvers import LinearFit
from fastreg.solvers._conversion import block_design
from fastreg.solvers._glm.families import as_family
from fastreg.solvers._glm.fit import fit_glm
from fastreg.solvers._glm.problem import GlmProblem
from fastreg.solvers._input import Data
from tests.hard_cases import a, b, hidden_dependence, i, u
from tests.reference import glm as reference

FAMILIES = ["binomial", "poisson", "gamma"]


def draw(rng, family, eta):
    if family == "binomial":
        return 1.0 * (rng.logistic(size=len(eta)) < eta)
    if family == "multinomial":
        return np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
    return rng.poisson(np.exp(eta)) * 1.0 if family == "poisson" else rng.gamma(2, np.exp(eta) / 2)


def parameters(fit):
    return np.r_[fit.intercept, fit.coef]


def assert_matches_reference(X, y, family, rtol=1e-6, alpha=0.0):
    coef, intercept = reference.newton(X, y, family, alpha * len(y))
    fit = solvers.glm(X, y, family, alpha=alpha)
    assert_allclose(parameters(fit), np.r_[intercept, coef], rtol=rtol)


def test_logistic_with_a_column_in_huge_units():
    X, y = np.c_[1e7 * b, a], 1.0 * (u < 1 / (1 + np.exp(-2 * a)))
    fit = solvers.glm(X, y, "binomial", alpha=1 / 200)
    assert_allclose(parameters(fit), [-0.053236218, 2.7461545e-8, 2.0125524], rtol=1e-7)
    assert_allclose(solvers.glm(X, y, "binomial").coef[1], 2.1815909, rtol=1e-7)


def test_poisson_with_raw_units():
    fit = solvers.glm(np.c_[5000 * u, a], np.round(np.exp(2 + 2 * u + 0.3 * a)), "poisson")
    assert_allclose(parameters(fit), [1.9950398, 4.0133767e-4, 0.29960491], rtol=1e-7)


def test_binomial_with_log_link():
    y = 1.0 * (u < np.exp(-2 + 1.9 * i / 200))
    fit = solvers.glm(np.c_[i / 200], y, "binomial", link="log")
    assert_allclose(parameters(fit), [-2.1785987, 2.0536328], rtol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n", [300, 30_000])
def test_units_and_offsets_of_columns_do_not_matter(rng, family, n):
    Z = np.round(rng.normal(size=(n, 4)) * 1024) / 1024
    y = draw(rng, family, Z @ [0.5, -0.3, 0.2, 0.4])
    scale = 2.0 ** np.array([-40, 40, 0, 500 if n < 1000 else 10])
    fit = solvers.glm(Z * scale + [0, 0, 1.7e9, 0], y, family)
    assert_allclose(fit.coef * scale, reference.newton(Z, y, family)[0], rtol=1e-7)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("family", ["poisson", "gamma", "inverse_gaussian", "gaussian"])
def test_units_of_the_response_and_weights_do_not_matter(rng, family, scale):
    X = rng.normal(size=(200, 3))
    y = draw(rng, "gamma", X @ [0.5, -0.3, 0.2])
    scaled = solvers.glm(X, scale * y, family, link="log", sample_weight=np.full(200, scale))
    assert_allclose(scaled.coef, solvers.glm(X, y, family, link="log").coef, rtol=1e-8)


def test_rare_events(rng):
    X = rng.normal(size=(100_000, 5))
    assert_matches_reference(X, draw(rng, "binomial", X @ np.linspace(0.3, 1, 5) - 9), "binomial")


def test_huge_counts(rng):
    X = rng.normal(size=(20_000, 3))
    assert_matches_reference(X, draw(rng, "poisson", X @ [3, -2, 1] + 20), "poisson", 1e-9)


@pytest.mark.parametrize("family", FAMILIES)
def test_heavy_tailed_columns(rng, family):
    X = rng.standard_cauchy(size=(20_000, 3))
    y = draw(rng, family, np.tanh(X) @ [1, -1, 0.5])
    fit = solvers.glm(X, y, family)
    assert reference.violation(X, y, family, fit.coef, fit.intercept) < 1e-8


@pytest.mark.parametrize(
    "options", [{"family": "gamma"}, {"family": "negative_binomial", "theta": 1}]
)
def test_a_mean_that_overflows_at_the_optimum(rng, options):
    x = np.r_[900, rng.normal(size=20_000)]
    y = 1e9 * np.r_[1, draw(rng, "gamma", x[1:])]
    fit = solvers.glm(np.c_[x], y, **options)
    eta = fit.intercept + fit.coef * x
    assert eta[0] > 710
    assert_allclose(np.mean(x * (y * np.exp(-eta) - 1)), 0, atol=1e-7)


@pytest.mark.parametrize("wild", [1e6, 1e9, 1e15])
@pytest.mark.parametrize("n", [200, 20_000])
def test_a_wild_value_on_the_right_side_changes_nothing(rng, wild, n):
    X = rng.normal(size=(n, 2))
    y = draw(rng, "binomial", X @ [1, -1])
    X[0, 0], y[0] = wild, 1
    expected = reference.newton(X[1:], y[1:], "binomial")[0]
    assert_allclose(solvers.glm(X, y, "binomial").coef, expected, rtol=1e-6)


@pytest.mark.parametrize("alpha", [0, 1e-6])
@pytest.mark.parametrize(("family", "p"), [("binomial", 110), ("poisson", 4), ("gamma", 4)])
def test_indicators_that_a_sample_would_miss(rng, family, p, alpha):
    X = rng.normal(size=(24_000, p))
    y = draw(rng, family, X[:, :3] @ [0.5, -0.5, 0.2])
    X[:, -2:] = 0
    X[[5, 9000, 20_001], -1] = X[7:24_000:2000, -2] = 1
    y[[5, 9000, 20_001]] = [1, 0, 1] if family == "binomial" else [40, 70, 90]
    assert_matches_reference(X, y, family, alpha=alpha)


@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_raw_powers_of_a_year(rng, alpha):
    year = rng.integers(1990, 2021, 500) * 1.0
    t = (year - 2005) / 15
    y = draw(rng, "binomial", t - t**2 + t**3)
    X = year[:, None] ** [1, 2, 3, 4]
    fit = solvers.glm(X, y, "binomial", alpha=alpha)
    # The same model in powers of t, with the penalty carried over.
    to_raw = np.zeros((5, 5))
    for k in range(5):
        to_raw[: k + 1, k] = np.polynomial.polynomial.polypow([-2005 / 15, 1 / 15], k)
    T, c = t[:, None] ** np.arange(5), np.zeros(5)
    for _ in range(20):
        first, second = reference.derivatives("binomial", y, T @ c)
        root = np.sqrt(500 * alpha) * to_raw[1:]
        A = np.r_[T * np.sqrt(second)[:, None], root]
        c -= np.linalg.lstsq(A, np.r_[first / np.sqrt(second), root @ c])[0]
    assert_allclose(fit.coef, (to_raw @ c)[1:], rtol=1e-6, atol=1e-12 if alpha else 0)


@pytest.mark.parametrize("n", [200, 20_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_aliased_columns(rng, family, n):
    group, x = rng.integers(0, 3, n), rng.normal(size=n)
    X = np.c_[np.eye(3)[group], x, np.full(n, 0.1), 2 * x]
    y = draw(rng, family, 0.3 * group + 0.5 * x)
    coef, intercept = reference.newton(X[:, [0, 1, 3]], y, family)

    first = fit_glm(GlmProblem(Data(X, y), as_family(family)))
    assert first.aliased == (2, 4, 5)
    assert_allclose(first.coef, [coef[0], coef[1], 0, coef[2], 0, 0], rtol=1e-7)
    shortest = solvers.glm(X, y, family)
    assert_allclose(X @ shortest.coef + shortest.intercept, X @ first.coef + intercept, atol=1e-8)
    assert_allclose([shortest.coef[:3].sum(), shortest.coef[5] - 0.4 * coef[2]], 0, atol=1e-8)


@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
def test_integer_weights_equal_repeated_rows(rng, family):
    X, counts = rng.normal(size=(150, 3)), rng.integers(0, 4, 150)
    y = draw(rng, family, X / 2 if family == "multinomial" else X[:, 0] / 2)
    X[counts == 0] *= 1e6
    rows = np.repeat(np.arange(150), counts)
    weighted = solvers.glm(X, y, family, sample_weight=counts, alpha=0.01, standardize=True)
    repeated = solvers.glm(X[rows], y[rows], family, alpha=0.01, standardize=True)
    assert_allclose(weighted.coef, repeated.coef, rtol=1e-9)
    assert_allclose(weighted.deviance, repeated.deviance, rtol=1e-10)


@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
@pytest.mark.parametrize("shape", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_optimality(rng, family, shape, fit_intercept, l1_ratio):
    if shape == "sparse":
        X = sparse.random_array((600, 7000), density=0.003, rng=rng, format="csr")
    else:
        X = rng.normal(size=(12_000, 12) if shape == "tall" else (60, 900)) / 2 + 0.2
    truth = rng.normal(size=(X.shape[1], 4)) * (np.arange(X.shape[1]) % 50 < 4)[:, None] / 4
    y = draw(rng, family, X @ (truth if family == "multinomial" else truth[:, 0]))
    w = rng.uniform(0, 2, len(y))
    alpha = 0.01 if shape == "wide" else 5e-4
    fit = solvers.glm(
        X, y, family, alpha=alpha, l1_ratio=l1_ratio, fit_intercept=fit_intercept, sample_weight=w
    )
    l1, l2 = alpha * w.sum() * l1_ratio, alpha * w.sum() * (1 - l1_ratio)
    assert np.any(fit.coef)
    assert np.any(fit.intercept) == fit_intercept
    assert reference.violation(X, y, family, fit.coef, fit.intercept, l1, l2, w) < 1e-6


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("repeated_row", [False, True])
def test_many_more_columns_than_rows(rng, family, fit_intercept, repeated_row):
    X, w, factor = rng.normal(1, 1, (40, 900)), rng.integers(0, 4, 40), rng.uniform(0.5, 2, 900)
    X[1] = X[0] if repeated_row else X[1]
    y = rng.integers(0, 2 if family == "binomial" else 3, 40)
    options = {"fit_intercept": fit_intercept, "sample_weight": w, "penalty_factor": factor}
    fit = None
    for alpha in (1, 0.01):
        fit = solvers.glm(X, y, family, alpha=alpha, start=fit, **options)
        l2 = alpha * w.sum() * factor
        assert reference.violation(X, y, family, fit.coef, fit.intercept, 0, l2, w) < 1e-7


@pytest.mark.parametrize("seed", [13, 27, 30, 55])
def test_a_stale_hessian_does_not_end_an_l1_fit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(25, 60)) * (rng.random((25, 60)) < np.linspace(0.05, 1, 60))
    w, y = np.exp(4 * rng.normal(size=25)), np.arange(25) % 3
    fit = solvers.glm(X, y, "multinomial", alpha=1e-6, l1_ratio=1, sample_weight=w)
    l1 = 1e-6 * w.sum()
    assert reference.violation(X, y, "multinomial", fit.coef, fit.intercept, l1, 0, w) < 1e-5


def test_wide_data_in_raw_units(rng):
    X = rng.normal(size=(40, 300)) * 10 ** rng.uniform(-4, 6, 300)
    y = 1 + rng.poisson(5.0, 40)
    # The penalty is as nothing here, so the fit is the shortest that interpolates.
    expected = np.linalg.lstsq(X - X.mean(axis=0), np.log(y) - np.log(y).mean(), rcond=1e-13)[0]
    found = solvers.glm(X, y, "poisson", alpha=1e-4).coef
    assert_allclose(found, expected, atol=1e-8 * np.abs(expected).max())


def test_a_held_column_aliases_no_other(rng):
    x, z = rng.normal(size=(2, 100))
    y, held = draw(rng, "poisson", x), np.array([np.inf, 0, 0, 0])
    fit = fit_glm(GlmProblem(Data(np.c_[x, x, z, z], y), as_family("poisson"), l2=held))
    assert fit.aliased == (3,)
    assert_allclose(fit.coef, [0, *reference.newton(np.c_[x, z], y, "poisson")[0], 0], rtol=1e-9)


def test_multinomial_covariance_is_that_against_the_first_class(rng):
    X = rng.normal(size=(300, 2)) + 5
    y = draw(rng, "multinomial", np.c_[np.zeros(300), X - 5])
    fit = fit_glm(GlmProblem(Data(X, y), as_family("multinomial"), k=3, inference=True))
    Z, p = np.c_[np.ones(300), X], reference.softmax(fit.eta)[:, 1:]
    curvature = p[:, :, None] * (np.eye(2) - p[:, None, :])
    information = np.einsum("nab,ni,nj->aibj", curvature, Z, Z).reshape(6, 6)
    root = fit.covariance_root[[1, 5, 6, 2, 7, 8]]
    assert_allclose(root @ root.T, np.linalg.inv(information), rtol=1e-9)
    assert_allclose(fit.coef.sum(axis=0), 0, atol=1e-12)


def test_factors_and_no_columns(rng):
    codes, x = rng.integers(-1, 4, 400).astype(np.intc), rng.normal(size=400)
    y, family = draw(rng, "poisson", 0.2 * codes + x / 2), as_family("poisson")
    design = block_design([Factor(codes, 4), x], 400)
    fit = fit_glm(GlmProblem(Data(design, y), family))
    assert_allclose(fit.coef, reference.newton(design.toarray(), y, "poisson")[0], rtol=1e-9)

    nothing = Data(block_design([], 400), y)
    null = fit_glm(GlmProblem(nothing, family, offset=x, inference=True))
    assert_allclose(null.intercept, np.log(y.sum() / np.exp(x).sum()))
    empty = fit_glm(GlmProblem(nothing, family, False, x, inference=True))
    assert_allclose(empty.deviance, family.deviance(y, x).sum())


def test_warm_starts(rng):
    X = rng.normal(size=(500, 3))
    y = draw(rng, "poisson", X[:, 0])
    fit = solvers.glm(X, y, "poisson")
    assert solvers.glm(X, y, "poisson", start=fit).n_iter == 1
    absurd = solvers.glm(X, y, "poisson", start=LinearFit(np.full(3, 1e3), 0.0))
    assert_allclose(absurd.coef, fit.coef, rtol=1e-10)
    with pytest.warns(ConvergenceWarning, match="Increase max_iter"):
        assert not solvers.glm(X, y, "poisson", max_iter=1).converged


def test_exact_fits():
    X = np.c_[np.arange(10.0)]
    for family in ("poisson", "gamma", "inverse_gaussian"):
        assert_allclose(parameters(solvers.glm(X, np.exp(1 + X[:, 0]), family)), 1, rtol=1e-9)
        assert_allclose(solvers.glm(X, np.full(10, 3.0), family).coef, 0, atol=1e-14)


def test_an_optimum_on_the_boundary():
    x, y = np.repeat([0.0, 1, 2], 4), np.array([0, 0, 0, 1, 0, 1, 1, 1, 1, 1, 1, 1.0])
    with pytest.warns(UserWarning, match="edge of their range"):
        fit = solvers.glm(np.c_[x], y, "binomial", link="log")
    # With μ = (r², r, 1), the score is zero where 12r² + r - 5 = 0.
    slope = -np.log((np.sqrt(241) - 1) / 24)
    assert fit.converged
    assert_allclose(parameters(fit), [-2 * slope, slope], rtol=1e-8)


def test_a_start_is_found_without_an_intercept(rng):
    X = rng.uniform(0.1, 1, (200, 2))
    y = rng.gamma(5, 1 / (X @ [1, 2]) / 5)
    fit = solvers.glm(X, y, "gamma", link="inverse", fit_intercept=False)
    assert_allclose(X.T @ (y - 1 / (X @ fit.coef)), 0, atol=1e-8)
    with pytest.raises(ValueError, match="No coefficients give every row a valid mean"):
        solvers.glm(X - 0.5, y, "gamma", link="inverse", fit_intercept=False)


def test_underdispersed_counts_have_infinite_theta(rng):
    X, y = rng.normal(size=(300, 1)), rng.binomial(6, 0.5, 300)
    fit = solvers.glm(X, y, "negative_binomial")
    assert fit.family.theta == np.inf
    assert_allclose(fit.coef, solvers.glm(X, y, "poisson").coef)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2], {"family": "binomial"}, "from 0 to 1, but it is 2 at row 2"),
        ([1, 1, 1], {"family": "binomial"}, "only one class"),
        ([0, 1, 1], {"family": "binomial", "sample_weight": [0, 1, 1]}, "only one class"),
        (["a", "a", "a"], {"family": "multinomial"}, "only one class: 'a'"),
        ([1, -1, 2], {"family": "poisson"}, "0 or more, but it is -1 at row 1"),
        ([0, 0, 0], {"family": "poisson"}, "no value above 0"),
        ([1, 0, 2], {"family": "gamma"}, "above 0, but it is 0 at row 1"),
        ([1, np.nan, 2], {"family": "poisson"}, "y contains NaN at row 1"),
        ([1, 2, np.inf], {}, "y contains infinity at row 2"),
        ([1, 2, 3], {"family": "tweedie"}, "power must be"),
        ([1, 2, 3], {"theta": 1}, "theta belongs to"),
        ([1, 2, 3], {"link": "cauchy"}, "link must be one of"),
        ([1, 2, 3], {"offset": [0, np.nan, 0]}, "offset contains NaN"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        solvers.glm([[1], [2], [4]], y, **options)


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
@pytest.mark.parametrize("shape", [(30, 2), (20_000, 2), (30, 900)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_of_x_that_are_not_finite(rng, family, shape, l1_ratio, bad):
    X = rng.normal(size=shape)
    X[17, 1] = bad
    with pytest.raises(ValueError, match="at row 17, column 1"):
        solvers.glm(X, np.arange(len(X)) % 3, family, alpha=0.1, l1_ratio=l1_ratio)


@pytest.mark.parametrize("p", [22, 26, 30, 34])
def test_poor_conditioning_that_no_pivot_shows(p):
    Z, T = hidden_dependence(p)
    y = np.exp(a)
    expected = np.linalg.solve(T, reference.newton(Z, y, "poisson")[0])
    assert_allclose(solvers.glm(Z @ T, y, "poisson").coef, expected, rtol=1e-5)


@pytest.mark.parametrize("shape", [(150, 20), (40, 600)])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize("wild", [1e200, 1.7e308])
def test_a_row_without_weight_may_overflow(rng, shape, layout, wild):
    X, y = rng.normal(size=shape), rng.poisson(2, shape[0])
    expected = solvers.glm(X[1:], y[1:], family="poisson", alpha=0.1)
    X[0, ::3] = wild
    weights = np.arange(len(y)) > 0
    fit = solvers.glm(layout(X), y, family="poisson", alpha=0.1, sample_weight=weights)
    assert_allclose(fit.coef, expected.coef, atol=1e-8)
