import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import fastreg
from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, enet_path, lasso_path
from fastreg.exceptions import ConvergenceWarning
from tests.estimator_checks import assert_conforms
from tests.lasso_data import KINDS, draw
from tests.processes import run_python
from tests.reference import lasso as reference

TIGHT = {"tol": 1e-14, "max_iter": 100_000}
both_shapes = pytest.mark.parametrize(("n", "p"), [(90, 12), (40, 150)])


@pytest.mark.parametrize("estimator", [Lasso(), ElasticNet(), LassoCV(), ElasticNetCV()], ids=repr)
def test_conforms(estimator):
    assert_conforms(estimator)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"])
def test_has_scikit_learns_parameters_and_defaults(name):
    theirs = getattr(linear_model, name)().get_params()
    assert theirs.items() <= getattr(fastreg, name)().get_params().items()


def test_the_tutorial_example():
    assert Lasso(alpha=0.1).fit([[0, 0], [1, 1]], [0, 1]).predict([[1, 1]]) == pytest.approx([0.8])


@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
def test_attributes_are_scikit_learns(rng, targets, options):
    X, y, w = rng.normal(size=(50, 6)), rng.normal(size=(50, *targets)), rng.random(50)
    ours = ElasticNet(0.05, **options).fit(X, y, w)
    theirs = linear_model.ElasticNet(0.05, **options, **TIGHT).fit(X, y, w)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-11, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-11)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-11, strict=True)
    assert_allclose(ours.sparse_coef_.toarray(), theirs.sparse_coef_.toarray(), atol=1e-11)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert np.shape(ours.dual_gap_) == np.shape(theirs.dual_gap_)


def test_steering_arguments_are_checked_and_change_nothing(rng):
    X, y = draw("lags", 60, 10, rng)
    steered = Lasso(0.01, tol=10, selection="random", precompute=True, copy_X=False, random_state=1)
    assert_array_equal(steered.fit(X, y).coef_, Lasso(0.01).fit(X, y).coef_)
    for name in ("tol", "selection", "precompute", "copy_X", "random_state", "warm_start"):
        with pytest.raises(ValueError, match=name):
            Lasso(**{name: "bad"}).fit(X, y)


def test_warm_start_leaves_the_earlier_coefficients_alone(rng):
    X, y = draw("correlated", 40, 100, rng)
    model = Lasso(0.01, warm_start=True).fit(X, y)
    first, copy, cold_iterations = model.coef_, model.coef_.copy(), model.n_iter_
    assert model.fit(X, y).n_iter_ < cold_iterations
    assert_allclose(model.set_params(alpha=0.1).fit(X, y).coef_, Lasso(0.1).fit(X, y).coef_)
    assert_array_equal(first, copy)


def test_a_budget_records_its_alpha(rng):
    X, y = draw("plain", 60, 10, rng)
    model = pickle.loads(pickle.dumps(Lasso(budget=2.0).fit(X, y)))
    assert np.abs(model.coef_).sum() == pytest.approx(2, rel=1e-12)
    assert_allclose(model.coef_, Lasso(model.alpha_).fit(X, y).coef_, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"l1_ratio": 1.0}])
@both_shapes
def test_the_path_is_scikit_learns(rng, options, n, p):
    X, y = draw("plain", n, p, rng)
    alphas, coefs, gaps = enet_path(X, y, alphas=12, eps=0.05, **options)
    expected = linear_model.enet_path(X, y, alphas=12, eps=0.05, **options, **TIGHT)
    assert_allclose(alphas, expected[0], rtol=1e-13)
    assert_allclose(coefs, expected[1], atol=1e-9)
    assert not coefs[:, 0].any()
    assert gaps.max() < 1e-11


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(200, 90), (80, 300)])
def test_every_fit_of_a_path_is_optimal(rng, kind, n, p):
    X, y = draw(kind, n, p, rng)
    options = {"fit_intercept": True, "penalty_factor": np.arange(p) % 50, "standardize": True}
    alphas, coefs, _, intercepts = lasso_path(X, y, alphas=25, eps=1e-4, **options)
    for alpha, coef in zip(alphas, coefs.T, strict=True):
        assert reference.violation(X, y, coef, alpha, **options) < 1e-9
    assert_allclose(intercepts, y.mean() - X.mean(axis=0) @ coefs, atol=1e-9)
    penalised = options["penalty_factor"] > 0
    assert not coefs[penalised, 0].any()
    assert lasso_path(X, y, alphas=[alphas[0] * 0.999], **options)[1][penalised].any()


def test_path_arguments(rng):
    X, y = draw("lags", 50, 20, rng)
    alphas, coefs, _, n_iter = lasso_path(X, y[:, None], alphas=[0.1, 1], return_n_iter=True)
    assert (alphas.tolist(), coefs.shape, len(n_iter)) == ([1, 0.1], (1, 20, 2), 2)
    assert len(lasso_path(X, y, n_alphas=7)[0]) == 7
    assert not lasso_path(X, np.zeros(50))[1].any()
    with pytest.raises(ValueError, match="y has 2 targets"):
        lasso_path(X, np.c_[y, y])
    with pytest.raises(ValueError, match="l1_ratio=0"):
        enet_path(X, y, l1_ratio=0)
    with pytest.raises(MemoryError, match="fewer alphas"):
        lasso_path(X, y, alphas=10**13)
    with pytest.warns(ConvergenceWarning, match="of 5 alphas"):
        lasso_path(X, y, alphas=5, max_iter=1)


@pytest.mark.parametrize("l1_ratio", [0.7, [0.5, 1.0]])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_matrix])
@both_shapes
def test_cross_validation_is_scikit_learns(rng, l1_ratio, layout, n, p):
    X, y = draw("plain", n, p, rng)
    X *= rng.random((n, p)) < 0.4
    w, options = rng.random(n), {"l1_ratio": l1_ratio, "alphas": 8, "eps": 0.05, "cv": 3}
    ours = ElasticNetCV(**options).fit(layout(X), y, w)
    theirs = linear_model.ElasticNetCV(**options, **TIGHT).fit(X, y, w)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-10, strict=True)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(4, shuffle=True, random_state=0),
        ShuffleSplit(3, random_state=0),
        TimeSeriesSplit(3),
        GroupKFold(3),
        LeaveOneOut(),
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.parametrize("p", [6, 70])
def test_errors_are_those_of_separate_fits_to_each_fold(rng, cv, p):
    X, y = draw("units", 24, p, rng)
    X[:, 0] = np.arange(24) == 5  # constant in some folds
    X[3, 1] *= 1e7
    groups = np.arange(24) % 5 if isinstance(cv, GroupKFold) else None
    model = LassoCV(alphas=[0.3, 0.02], cv=cv, standardize=True).fit(X, y, groups=groups)
    for fold, (train, test) in enumerate(cv.split(X, y, groups)):
        for k, alpha in enumerate(model.alphas_):
            fit = Lasso(alpha, standardize=True).fit(X[train], y[train])
            expected = np.mean((y[test] - fit.predict(X[test])) ** 2)
            assert model.mse_path_[k, fold] == pytest.approx(expected, rel=1e-7)


def test_the_one_standard_error_rule(rng):
    X, y = draw("plain", 60, 30, rng)
    model = LassoCV(rule="1se").fit(X, y)
    means, best = model.mse_path_.mean(axis=1), model.mse_path_.mean(axis=1).argmin()
    limit = means[best] + model.mse_path_[best].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[means <= limit].max() > model.alphas_[best]
    assert_allclose(model.coef_, Lasso(model.alpha_).fit(X, y).coef_, atol=1e-12)


def test_cross_validation_names_what_is_wrong(rng):
    X, y = draw("plain", 30, 4, rng)
    with pytest.raises(ValueError, match="test rows of fold 0"):
        LassoCV().fit(X, y, np.arange(30) >= 6)
    with pytest.raises(ValueError, match=r"alphas\[1\]"):
        LassoCV(alphas=[1, -1]).fit(X, y)
    X[25, 2] = np.nan
    with pytest.raises(ValueError, match="row 25, column 2"):
        LassoCV().fit(X, y)


def test_verbose_shows_a_bar(rng, capsys):
    X, y = draw("plain", 30, 4, rng)
    LassoCV(alphas=10).fit(X, y)
    assert capsys.readouterr().err == ""
    LassoCV(alphas=10, verbose=True).fit(X, y)
    assert "50/50" in capsys.readouterr().err
    lasso_path(X, y, verbose=True)
    assert "100/100" in capsys.readouterr().err


def test_fitting_loads_no_heavy_package():
    code = """
        import sys, fastreg
        X, y = [[0, 1], [1, 0], [2, 2], [3, 1]], [0, 1, 2, 4]
        fastreg.LassoCV(cv=2).fit(X, y), fastreg.Lasso(budget=0.5).fit(X, y)
        print(sorted({"sklearn", "pandas", "scipy.stats", "tqdm"} & set(sys.modules)))
    """
    assert run_python(code) == "[]"


def test_columns_that_leave_on_the_way_to_a_distant_alpha_end_at_zero(rng):
    alphas = [0.5, 0.1, 0.02, 0.004]
    for _ in range(12):
        X = rng.normal(size=(60, 600)) + 10 * rng.normal(size=(60, 2)) @ rng.normal(size=(2, 600))
        y = X[:, :4] @ rng.normal(size=4) / X.std() + rng.normal(size=60)
        X, y, warm = X - X.mean(axis=0), y - y.mean(), Lasso(warm_start=True)
        for alpha, on_path in zip(alphas, lasso_path(X, y, alphas=alphas)[1].T, strict=True):
            for coef in (on_path, warm.set_params(alpha=alpha).fit(X, y).coef_):
                pull = X.T @ (y - X @ coef) / 60
                assert np.abs(pull).max() < alpha + 1e-10
                assert_allclose(pull[coef != 0], alpha * np.sign(coef[coef != 0]), atol=1e-10)
