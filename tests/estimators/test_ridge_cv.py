import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, model_selection

from fastreg import Ridge, RidgeCV, ridge_path
from tests.reference import least_squares as reference

ALPHAS = np.array([1e-8, 0.01, 1, 30, 1000])


def problem(rng, n, p, kind="plain"):
    X = rng.normal(size=(n, p))
    y = X[:, :3].sum(axis=1) + rng.normal(size=n)
    if kind == "units":
        X[:, 0], X[:, 1], X[:, 2] = 1e9 * X[:, 0], 1.7e9 + np.arange(n), 1e-4 * X[:, 2]
    if kind == "degenerate":
        X[:, 0], X[:, 1], X[:, 3], X[5] = np.arange(n) == 2, 7.0, X[:, 2], X[4]
        X[4:6, :4] = X[4, :4]
    return X, y


@pytest.mark.parametrize("kind", ["plain", "units", "degenerate"])
@pytest.mark.parametrize("shape", [(30, 5), (12, 11), (12, 40)])
@pytest.mark.parametrize(("weighted", "fit_intercept"), [(0, True), (1, True), (1, False)])
def test_leave_one_out_equals_refitting(rng, shape, kind, weighted, fit_intercept):
    X, y = problem(rng, *shape, kind)
    w = rng.random(len(y)) + 0.1 if weighted else np.ones(len(y))
    fit = RidgeCV(ALPHAS, fit_intercept=fit_intercept, store_cv_results=True)
    fit.fit(X, y, w if weighted else None)
    errors = np.empty((len(y), len(ALPHAS)))
    for row, k in np.ndindex(errors.shape):
        others = np.arange(len(y)) != row
        refit = Ridge(ALPHAS[k], fit_intercept=fit_intercept).fit(X[others], y[others], w[others])
        errors[row, k] = w[row] * (y[row] - refit.predict(X[[row]])[0]) ** 2
    assert_allclose(fit.cv_results_, errors, rtol=1e-5)
    assert fit.alpha_ == ALPHAS[errors.mean(axis=0).argmin()]
    expected = Ridge(fit.alpha_, fit_intercept=fit_intercept).fit(X, y, w)
    assert_allclose(fit.coef_, expected.coef_, rtol=1e-7, atol=1e-18)
    assert_allclose(fit.intercept_, expected.intercept_, rtol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(5000, 20), (40, 200)])
def test_scores_match_the_reference(rng, shape, store):
    X, y = problem(rng, *shape)
    X *= rng.random(shape) < 0.4
    expected = reference.leave_one_out_errors(X, y, ALPHAS[1:])
    assert_allclose(RidgeCV(ALPHAS[1:]).fit(store(X), y).scores_, -expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(40, 5), (15, 40)])
def test_gcv_follows_its_definition(rng, shape):
    X, y = problem(rng, *shape)
    n, A = len(y), X - X.mean(axis=0)
    hats = [1 / n + A @ np.linalg.solve(A.T @ A + a * np.eye(shape[1]), A.T) for a in ALPHAS[1:]]
    expected = np.array([n * np.sum((y - H @ y) ** 2) / (n - np.trace(H)) ** 2 for H in hats])
    assert_allclose(RidgeCV(ALPHAS[1:], cv="gcv").fit(X + 1e3, y).scores_, -expected, rtol=1e-7)


@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"scoring": "r2", "alpha_per_target": True},
        {"cv": 4},
        {"cv": model_selection.ShuffleSplit(3, random_state=0), "scoring": "explained_variance"},
    ],
)
@pytest.mark.parametrize("targets", [0, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_scikit_learn(rng, options, targets, weighted):
    X, y = problem(rng, 50, 8)
    if targets or "alpha_per_target" in options:
        y = np.c_[y, rng.normal(size=50)]
    w = rng.random(50) if weighted else None
    ours = RidgeCV(ALPHAS[1:], **options).fit(X, y, w)
    theirs = linear_model.RidgeCV(ALPHAS[1:], **options).fit(X, y, w)
    for name in ("alpha_", "best_score_", "coef_", "intercept_", "cv_results_"):
        assert_allclose(getattr(ours, name, 0), getattr(theirs, name, 0), strict=True)


def test_folds_of_one_row_are_scored_by_squared_error(rng):
    X, y = problem(rng, 20, 8)
    by_folds = RidgeCV(ALPHAS, cv=model_selection.LeaveOneOut()).fit(X, y)
    assert_allclose(by_folds.scores_, RidgeCV(ALPHAS).fit(X, y).scores_)


def test_path_without_a_penalty_is_least_squares(rng):
    X, y = problem(rng, 20, 4, "units")
    X = np.c_[X, 2 * X[:, 0]]
    assert_allclose(ridge_path(X, y, [1, 0]).coefs[:, 1], Ridge(0).fit(X, y).coef_)


@pytest.mark.parametrize("cv", [None, 5])
def test_one_standard_error_rule_prefers_more_penalty(rng, cv):
    X, y = problem(rng, 80, 8)
    alphas = np.geomspace(0.01, 1000, 40)
    best, cautious = (RidgeCV(alphas, cv=cv, rule=rule).fit(X, y) for rule in ("min", "1se"))
    assert best.alpha_ < cautious.alpha_ < 1000


def test_standardize_works_inside_each_group_fold(rng):
    X, y = problem(rng, 60, 4, "units")
    options = {"cv": model_selection.GroupKFold(3), "groups": np.arange(60) % 7}
    fit = RidgeCV(ALPHAS, cv=options["cv"], standardize=True).fit(X, y, groups=options["groups"])
    models = [Ridge(alpha, standardize=True) for alpha in ALPHAS]
    expected = [model_selection.cross_val_score(m, X, y, **options).mean() for m in models]
    assert_allclose(fit.scores_, expected)


@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
def test_path_equals_single_fits(rng, shape):
    X, y = problem(rng, *shape, "units")
    Y, w = np.c_[y, y**2], rng.random(len(y)) * (np.arange(len(y)) > 0)
    alphas, coefs, intercepts = ridge_path(X, Y, 7, sample_weight=w, standardize=True)
    for k, alpha in enumerate(alphas):
        single = Ridge(alpha, standardize=True).fit(X, Y, w)
        assert_allclose(coefs[..., k], single.coef_)
        assert_allclose(intercepts[:, k], single.intercept_)


@pytest.mark.parametrize("p", [2, 9])
def test_constant_columns_only(p):
    fit = RidgeCV().fit(np.ones((4, p)), [1, 2, 3, 6])
    assert (fit.coef_ == 0).all()
    assert fit.intercept_ == pytest.approx(3)


@pytest.mark.parametrize(("n", "p"), [(60, 5), (20, 70)])
def test_a_first_row_without_weight_may_hold_anything(rng, n, p):
    X, y = problem(rng, n, p)
    X[0], y[0] = 1.7e308 if p > n else 1e30, 1e30
    found, expected = RidgeCV(ALPHAS).fit(X, y, np.arange(n) > 0), RidgeCV(ALPHAS).fit(X[1:], y[1:])
    assert found.alpha_ == expected.alpha_
    assert_allclose(found.best_score_, expected.best_score_, rtol=0.06)  # a mean over one row more
    assert_allclose(found.coef_, expected.coef_, atol=1e-10)
