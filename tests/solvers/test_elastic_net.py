import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

from fastreg import solvers
from fastreg.exceptions import ConvergenceWarning
from fastreg.solvers._input import Data
from fastreg.solvers._lasso.elastic_net import fit_elastic_net
from fastreg.solvers._lasso.penalty import ColumnPenalties
from fastreg.solvers._linear.totals import Totals
from tests.hard_cases import a, b, e, u
from tests.lasso_data import KINDS, LAYOUTS, draw
from tests.reference import lasso as reference

SHAPES = [(120, 20), (50, 300)]  # solved from the Gram matrix, and from the rows
both_shapes = pytest.mark.parametrize(("n", "p"), SHAPES)


def test_the_right_one_of_three_near_duplicates_is_selected():
    X = np.c_[a, a + 0.01 * b, a + 0.01 * e]
    coef = solvers.elastic_net(X, X @ [0, 0, 3] + 0.01 * u, 0.001).coef
    assert_array_equal(coef[:2], 0)
    assert coef[2] == pytest.approx(2.9991083, abs=5e-8)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3, 0.0])
def test_agrees_with_the_reference(rng, l1_ratio):
    X, y = draw("plain", 80, 12, rng)
    fit = solvers.elastic_net(X, y, 0.1, l1_ratio)
    coef, intercept = reference.elastic_net(X, y, 0.1, l1_ratio)
    assert_allclose([*fit.coef, fit.intercept], [*coef, intercept], atol=1e-12)
    assert fit.converged
    assert 0 <= fit.dual_gap < 1e-12


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [0.0, 1e-4, 0.01, 0.3])
@both_shapes
def test_optimal_on_every_column(rng, kind, alpha, n, p):
    X, y = draw(kind, n, p, rng)
    for l1_ratio in (1.0, 0.5):
        for layout in (np.asarray, sparse.csc_array):
            coef = solvers.elastic_net(layout(X), y, alpha, l1_ratio).coef
            assert reference.violation(X, y, coef, alpha, l1_ratio) < 1e-9


@pytest.mark.parametrize("kind", ["correlated", "near duplicates", "lags", "units"])
@pytest.mark.parametrize(("n", "p"), [(60, 20), (20, 80)])
def test_the_support_is_that_of_the_exact_solution(rng, kind, n, p):
    X, y = draw(kind, n, p, rng)
    coef = solvers.elastic_net(X, y, 0.003).coef
    support = np.flatnonzero(coef)
    with mpmath.workdps(60):
        A = mpmath.matrix(np.c_[X[:, support], np.ones(n)])
        slopes = mpmath.matrix([*np.sign(coef[support]), 0]) * mpmath.mpf(0.003) * n
        exact = mpmath.lu_solve(A.T * A, A.T * mpmath.matrix(y) - slopes)
        pulls = mpmath.matrix(np.delete(X, support, 1).T) * (mpmath.matrix(y) - A * exact) / n
    assert all(abs(pull) < 0.003 for pull in pulls)
    assert_allclose(coef[support], [float(value) for value in exact][:-1], rtol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_optimal_under_any_mixture_of_options(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([4, 30, 150]), rng.choice([1, 12, 90, 250])
    X, y = draw(rng.choice(KINDS), n, p, rng)
    offered = {
        "fit_intercept": False,
        "sample_weight": rng.integers(0, 4, n) + (np.arange(n) < 2),
        "penalty_factor": rng.random(p) * (rng.random(p) < 0.95),
        "bounds": (np.where(rng.random(p) < 0.1, 0.1, -0.3), rng.choice([0.5, np.inf])),
    }
    options = {name: value for name, value in offered.items() if rng.random() < 0.4}
    alpha, l1_ratio = rng.choice([1e-4, 0.01, 0.5]), rng.choice([1, 1, 0.5, 0])
    start = rng.normal(size=p) if seed % 3 == 0 else None
    fit = solvers.elastic_net(LAYOUTS[seed % 4](X), y, alpha, l1_ratio, coef_init=start, **options)
    options.setdefault("bounds", (-np.inf, np.inf))
    assert reference.violation(X, y, fit.coef, alpha, l1_ratio, **options) < 1e-8


@both_shapes
def test_above_the_largest_useful_alpha_nothing_is_selected(rng, n, p):
    X, y = draw("plain", n, p, rng)
    largest = np.abs((y - y.mean()) @ X).max() / n
    for alpha in (largest * (1 + 1e-14), 2 * largest, 1e300, 1e308):
        fit = solvers.elastic_net(X, y, alpha)
        assert not fit.coef.any()
        assert fit.intercept == pytest.approx(y.mean(), rel=1e-14)
        assert fit.dual_gap == 0
    assert np.count_nonzero(solvers.elastic_net(X, y, largest * (1 - 1e-9)).coef) == 1


@pytest.mark.parametrize("bounds", [None, (-1e9, 1e9)])
def test_no_penalty_is_least_squares(rng, bounds):
    X, y = draw("correlated", 100, 10, rng)
    expected = np.linalg.lstsq(np.c_[X, np.ones(100)], y)[0]
    assert_allclose(solvers.elastic_net(X, y, 0, bounds=bounds).coef, expected[:-1], rtol=1e-9)


def test_no_penalty_on_dependent_columns(rng):
    X = rng.random((40, 1)) ** np.arange(1, 31)
    y = X[:, 2] + 0.01 * rng.normal(size=40)
    assert reference.violation(X, y, solvers.elastic_net(X, y, 0).coef, 0) < 1e-7


def test_a_tiny_penalty_keeps_its_digits_on_ill_conditioned_columns(rng):
    X = rng.random((200, 1)) ** np.arange(1, 9)
    y = X @ rng.normal(size=8) + 0.01 * rng.normal(size=200)
    assert_allclose(solvers.elastic_net(X, y, 1e-25).coef, solvers.ols(X, y).coef, rtol=1e-8)


def test_positive_without_a_penalty_is_nonnegative_least_squares(rng):
    X, y = draw("correlated", 100, 30, rng)
    fit = solvers.elastic_net(X, y, 0, positive=True, fit_intercept=False)
    assert_allclose(fit.coef, optimize.nnls(X, y)[0], atol=1e-10)


@both_shapes
def test_every_form_of_the_same_numbers_agrees(rng, n, p):
    X, y = draw("plain", n, p, rng)
    X = np.round(4 * X) * (rng.random((n, p)) < np.where(np.arange(p) % 7, 0.3, 1))
    expected = solvers.elastic_net(X, y, 0.05)
    wide_indices = sparse.csc_array(X[:, np.arange(p) % 7 > 0])
    wide_indices.indices = wide_indices.indices.astype(np.int64)
    wide_indices.indptr = wide_indices.indptr.astype(np.int64)
    forms = [layout(X) for layout in LAYOUTS] + [
        X.astype(np.float32),
        X.astype(np.int8),
        X.tolist(),
        np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        pd.DataFrame(X).astype({0: int}),
        dict(enumerate(X.T)),
        sparse.coo_matrix(X.astype(np.float32)),
    ]
    for form in forms:
        fit = solvers.elastic_net(form, y, 0.05)
        assert_allclose(fit.coef, expected.coef, atol=1e-10)
        assert fit.intercept == pytest.approx(expected.intercept)
    assert_allclose(
        solvers.elastic_net(wide_indices, y, 0.05).coef,
        solvers.elastic_net(wide_indices.toarray(), y, 0.05).coef,
        atol=1e-10,
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@both_shapes
def test_offsets_and_constants_change_only_the_intercept(rng, layout, n, p):
    X, y = (np.round(1024 * values) / 1024 for values in draw("correlated", n, p, rng))
    moved = np.c_[X + 1.7e9 * (np.arange(p) % 2), np.full(n, 0.1), np.zeros(n)]
    fit = solvers.elastic_net(layout(moved), y + 1e9, 0.01, standardize=True)
    expected = solvers.elastic_net(X, y, 0.01, standardize=True).coef
    assert_allclose(fit.coef, [*expected, 0, 0], atol=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@both_shapes
def test_integer_weights_equal_repeated_rows(rng, layout, n, p):
    X, y = draw("plain", n, p, rng)
    X *= rng.random((n, p)) < 0.3
    counts = rng.integers(0, 4, n)
    X[counts == 0] *= 1e6
    rows = np.repeat(np.arange(n), counts)
    weighted = solvers.elastic_net(layout(X), y, 0.02, 0.9, sample_weight=counts, standardize=True)
    repeated = solvers.elastic_net(X[rows], y[rows], 0.02, 0.9, standardize=True)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-9)
    assert weighted.intercept == pytest.approx(repeated.intercept)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@both_shapes
def test_the_units_of_everything_scale_out(rng, unit, n, p):
    X, y = draw("plain", n, p, rng)
    expected = solvers.elastic_net(X, y, 0.05).coef
    assert_allclose(solvers.elastic_net(X * unit, y, 0.05 * unit).coef * unit, expected, atol=1e-11)
    assert_allclose(solvers.elastic_net(X, y * unit, 0.05 * unit).coef / unit, expected, atol=1e-11)
    assert_allclose(solvers.elastic_net(X, y, 0.05, sample_weight=unit).coef, expected, atol=1e-11)


@both_shapes
def test_standardize_equals_scaling_by_hand(rng, n, p):
    X, y = draw("units", n, p, rng)
    coef = solvers.elastic_net(X, y, 0.05, 0.6, standardize=True).coef
    by_hand = solvers.elastic_net(X / X.std(axis=0), y, 0.05, 0.6).coef
    assert_allclose(coef * X.std(axis=0), by_hand, atol=1e-10)


@both_shapes
def test_targets_are_fitted_on_their_own(rng, n, p):
    X, y = draw("plain", n, p, rng)
    Y = np.c_[y, np.full(n, 0.3), 1e6 * rng.permutation(y)]
    fit = solvers.elastic_net(X, Y, 0.05)
    for target, column in enumerate(Y.T):
        alone = solvers.elastic_net(X, column, 0.05)
        assert_allclose(fit.coef[target], alone.coef, rtol=1e-8)
        assert fit.intercept[target] == pytest.approx(alone.intercept)
    assert not fit.coef[1].any()


@both_shapes
def test_a_warm_start_changes_only_the_work(rng, n, p):
    X, y = draw("correlated", n, p, rng)
    cold = solvers.elastic_net(X, y, 0.003)
    for start in (rng.normal(size=p), 1e12 * rng.normal(size=p), cold.coef):
        warm = solvers.elastic_net(X, y, 0.003, coef_init=start)
        assert_allclose(warm.coef, cold.coef, atol=1e-9)
    assert warm.n_iter <= 1 < cold.n_iter


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@both_shapes
def test_running_out_of_iterations_reports_a_true_bound(rng, l1_ratio, n, p):
    X, y = draw("lags", n, p, rng)
    with pytest.warns(ConvergenceWarning, match=r"max_iter=1 .*duality gap is \d"):
        early = solvers.elastic_net(X, y, 1e-3, l1_ratio, max_iter=1)
    best = solvers.elastic_net(X, y, 1e-3, l1_ratio)
    values = [reference.objective(X, y, f.coef, f.intercept, 1e-3, l1_ratio) for f in (early, best)]
    assert not early.converged
    assert 0 < values[0] - values[1] <= early.dual_gap


@pytest.mark.parametrize("standardize", [False, True])
@both_shapes
def test_a_budget_gives_the_lasso_of_that_norm(rng, standardize, n, p):
    X, y = draw("correlated", n, p, rng)
    scale = X.std(axis=0) if standardize else 1
    lasso = solvers.elastic_net(X, y, 0.004, standardize=standardize).coef
    budget = np.abs(lasso * scale).sum()
    fit = solvers.elastic_net(X, y, budget=budget, standardize=standardize)
    assert_allclose(fit.coef, lasso, atol=1e-9)
    assert fit.alpha == pytest.approx(0.004, rel=1e-8)
    assert np.abs(fit.coef * scale).sum() <= budget * (1 + 1e-15)


def test_budgets_at_the_extremes(rng):
    X, y = draw("plain", 60, 9, rng)
    assert not solvers.elastic_net(X, y, budget=0).coef.any()
    ample = solvers.elastic_net(X, y, budget=1e3)
    assert_allclose(ample.coef, solvers.ols(X, y).coef, atol=1e-12)
    assert ample.alpha == 0
    with pytest.raises(ValueError, match="bounds need a budget of at least 9"):
        solvers.elastic_net(X, y, budget=2, bounds=(1, None))


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_added_totals_give_the_same_fit_as_the_rows(rng, fit_intercept):
    X, y = draw("correlated", 90, 12, rng)
    X[:, 0] += 1e9 * fit_intercept
    data = Data(X, y, rng.random(90))
    parts = [Totals.of(data.take(rows)) for rows in np.split(np.arange(90), [1, 40])]
    arguments = 0.01, 0.8, fit_intercept, ColumnPenalties(12, standardize=True)
    added = fit_elastic_net(parts[0] + parts[1] + parts[2], *arguments).only_target()
    whole = fit_elastic_net(data, *arguments)
    assert_allclose(added.coef, whole.coef, atol=1e-11)
    assert added.intercept == pytest.approx(whole.intercept)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_sparse_fit_too_large_to_densify(rng, layout, weighted):
    n, p = 30_000, 400_000
    X = layout(sparse.random_array((n, p), density=3e-5, rng=rng))
    y, w = rng.normal(size=n), rng.random(n) if weighted else np.ones(n)
    alpha = 0.3 * np.abs((w * y) @ X).max() / w.sum()
    fit = solvers.elastic_net(X, y, alpha, sample_weight=w if weighted else None)
    residuals = w * (y - X @ fit.coef - fit.intercept) / w.sum()
    pulls, active = residuals @ X / alpha, fit.coef != 0
    assert active.sum() > 1000
    assert_allclose(pulls[active], np.sign(fit.coef[active]), atol=1e-8)
    assert np.abs(pulls).max() < 1 + 1e-8
    assert abs(residuals.sum()) < 1e-14


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
@both_shapes
def test_values_that_are_not_finite_are_located(rng, layout, value, n, p):
    X, y = draw("indicators", n, p, rng)
    with pytest.raises(ValueError, match=r"y contains .* at row 4"):
        solvers.elastic_net(layout(X), np.where(np.arange(n) == 4, value, y))
    X[7, 3] = value
    with pytest.raises(ValueError, match=r"X contains .* at row 7, column 3"):
        solvers.elastic_net(layout(X), y, sample_weight=np.arange(n) != 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"penalty_factor": [1, 2]}, "penalty_factor has 2 values"),
        ({"bounds": 3}, r"bounds must be \(lower, upper\)"),
        ({"bounds": ([0, 1], None)}, "3 numbers"),
        ({"bounds": (1, [2, 0, 2])}, "no value for column 1"),
        ({"bounds": (np.nan, 1)}, "no value for column 0"),
        ({"bounds": (-2, -1), "positive": True}, "with positive=True"),
        ({"budget": -1}, "budget must be"),
        ({"budget": 1, "l1_ratio": 0.5}, "budget needs l1_ratio=1"),
        ({"coef_init": [1, 2]}, "must hold 3 finite"),
        ({"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_arguments_are_named(rng, options, message):
    with pytest.raises(ValueError, match=message):
        solvers.elastic_net(*draw("plain", 10, 3, rng), **options)
