import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model, svm

import fastreg
from fastreg import LogisticRegression, LogisticRegressionCV, l1_min_c, logistic_path
from fastreg.exceptions import SeparationWarning
from tests.estimator_checks import assert_conforms
from tests.reference import glm as reference

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def problem(rng, k=2, n=200, p=4):
    X = rng.normal(size=(n, p)) + 1
    return X, np.argmax(X[:, :k] - np.arange(k) / 2 + rng.gumbel(size=(n, k)), axis=1)


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LogisticRegression(l1_ratio=0.5), LogisticRegressionCV(Cs=3, cv=3)],
    ids=repr,
)
def test_conforms(estimator):
    assert_conforms(estimator)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"C": np.inf}, {"class_weight": "balanced"}, {"class_weight": {1: 3}, "C": 0.01}],
    ids=str,
)
def test_agrees_with_scikit_learn_at_its_optimum(rng, k, options):
    (X, y), w = problem(rng, k), rng.uniform(0, 2, 200)
    ours = LogisticRegression(**options).fit(X, y, w)
    theirs = linear_model.LogisticRegression(**options, **EXACT).fit(X, y, w)
    for name in ("coef_", "intercept_", "classes_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, strict=True)
    for name in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-7, strict=True)
    assert_allclose(ours.score(X, y, w), theirs.score(X, y, w))


def test_raw_measurements_reach_the_optimum():
    for load in (datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits):
        X, y = load(return_X_y=True)
        model = LogisticRegression().fit(X, y)
        exact = linear_model.LogisticRegression(**EXACT).fit(X, y)
        assert_allclose(model.coef_, exact.coef_, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"]),
        np.array(["a", "b", "c"], object),
        np.array([False, True]),
        np.array([-128, 5, 127], np.int8),
        np.array([2**62, 2**62 + 1, 2**62 + 2]),
        np.array([-1.0, 1.0, 7.0]),
    ],
    ids=str,
)
def test_labels_of_any_kind(rng, labels):
    X, y = problem(rng, len(labels))
    plain = LogisticRegression().fit(X, y)
    for given in (labels[y], list(labels[y]), pd.Series(labels[y]).astype("category")):
        model = pickle.loads(pickle.dumps(LogisticRegression().fit(X, given)))
        assert_array_equal(model.coef_, plain.coef_)
        assert_array_equal(model.predict(X), labels[plain.predict(X)])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 1, 1], {}, "only one class: 1"),
        ([0, 0.5, 1], {}, "Unknown label type: continuous"),
        ([0, np.nan, 1], {}, "NaN"),
        (["a", None, "b"], {}, "missing label"),
        (["a", np.nan, "b"], {}, "missing label"),
        (np.array(["a", 1, "b"], object), {}, "mixes labels of types int and str"),
        ([0, 1, 1], {"class_weight": {"0": 1, "1": 2}}, "not in class_weight"),
        ([0, 1, 1], {"class_weight": {0: 0}}, "only one class"),
        ([0, 1, 1], {"C": 0}, "C must be"),
        ([0, 1, 1], {"solver": "simplex"}, "solver must be"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit([[1], [2], [3]], y)


def test_far_rows_have_finite_log_probabilities(rng):
    for k in (2, 3):
        model = LogisticRegression().fit(*problem(rng, k))
        far = np.array([[1e5, 0, 0, 0]])
        assert np.isfinite(model.predict_log_proba(far)).all()
        assert_array_equal(model.predict_proba(far), np.eye(k)[:1])


def test_separation_is_reported_only_without_a_penalty():
    X, y = datasets.load_iris(return_X_y=True)
    assert LogisticRegression().fit(X, y).score(X, y) > 0.97
    with pytest.warns(SeparationWarning, match="column 2"):
        LogisticRegression(C=np.inf).fit(X, y)


def test_a_class_without_weight_is_never_predicted(rng):
    X, y = problem(rng, 4)
    model = LogisticRegression().fit(X, y, y != 1)
    without = LogisticRegression().fit(X[y != 1], y[y != 1])
    assert_allclose(model.predict_proba(X)[:, [0, 2, 3]], without.predict_proba(X))


def test_an_offset_is_never_forgotten(rng):
    X, y = problem(rng)
    model = LogisticRegression(C=np.inf).fit(X, y, offset=X[:, 0])
    plain = LogisticRegression(C=np.inf).fit(X, y)
    assert_allclose(model.predict_proba(X, X[:, 0]), plain.predict_proba(X))
    for method in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(ValueError, match="fitted with an offset"):
            method(X)


def test_iris_l1_path():
    X, y = datasets.load_iris(return_X_y=True)
    X, y = X[y < 2] - X[y < 2].mean(axis=0), y[y < 2]
    assert_allclose(l1_min_c(X, y, loss="log"), svm.l1_min_c(X, y, loss="log"), rtol=1e-12)
    assert_allclose(l1_min_c(X, y), svm.l1_min_c(X, y))
    Cs = l1_min_c(X, y, loss="log") * np.logspace(0, 3)
    path, model = logistic_path(X, y, Cs), LogisticRegression(penalty="l1", tol=1e-6)
    assert not path.coefs[:, 0].any()
    assert path.coefs[:, 1].any()
    for C, coef, intercept in zip(Cs, path.coefs.T, path.intercepts, strict=True):
        assert reference.violation(X, y, "binomial", coef, intercept, l1=1 / C) < 1e-9
        model.set_params(C=C).fit(X, y)
        assert_allclose(model.coef_[0], coef, rtol=1e-8)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("shape", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_paths_start_where_the_first_column_enters(rng, k, shape, l1_ratio):
    X, y = problem(rng, k, 60, 5 if shape == "tall" else 2100)
    X = sparse.csc_array(X * (X > 2)) if shape == "sparse" else X
    Cs, coefs, intercepts = logistic_path(X, y, 8, l1_ratio=l1_ratio)
    assert_allclose(Cs[0], l1_ratio * l1_min_c(X, y, loss="log"))
    assert not coefs[..., 0].any()
    assert LogisticRegression(C=1.001 * Cs[0], l1_ratio=l1_ratio).fit(X, y).coef_.any()
    family = "binomial" if k == 2 else "multinomial"
    for at, C in enumerate(Cs):
        fit, penalties = (coefs[..., at], intercepts[..., at]), (l1_ratio / C, (1 - l1_ratio) / C)
        assert reference.violation(X, y, family, *fit, *penalties) < 1e-6


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    ("scoring", "refit"), [("accuracy", True), ("neg_log_loss", False), ("balanced_accuracy", True)]
)
def test_cross_validation_agrees_with_scikit_learn(rng, k, legacy, scoring, refit):
    (X, y), w = problem(rng, k), rng.uniform(0, 2, 200)
    options = {"Cs": [0.01, 0.3, 10], "l1_ratios": (0.0,), "cv": 3, "scoring": scoring}
    options |= {"refit": refit, "use_legacy_attributes": legacy}
    ours = LogisticRegressionCV(**options).fit(X, y, w)
    theirs = linear_model.LogisticRegressionCV(**options, **EXACT).fit(X, y, sample_weight=w)
    for name in ("coef_", "intercept_", "C_", "l1_ratio_", "scores_", "coefs_paths_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert_allclose(ours.score(X, y), theirs.score(X, y))


def test_one_standard_error_rule_is_sparser(rng):
    X, y = problem(rng, p=30)
    options = {"Cs": np.geomspace(0.01, 10, 20), "penalty": "l1", "scoring": "neg_log_loss"}
    best, simple = (LogisticRegressionCV(rule=r, **options).fit(X, y) for r in ("min", "1se"))
    assert simple.C_ < best.C_
    assert_allclose(simple.coef_, LogisticRegression("l1", C=simple.C_[0]).fit(X, y).coef_)


def test_tutorial_fits(reference_data):
    table = np.loadtxt(reference_data / "tutorial" / "labeled.csv", delimiter=",")
    model = fastreg.LogisticRegression(C=np.inf).fit(table[:, :2], table[:, 2])
    found = np.r_[model.intercept_, model.coef_[0]]
    assert_allclose(found, [0.007221144, 0.251025660, 0.597812737], rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Only one class is present")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", "roc_auc"])
@pytest.mark.parametrize("refit", [True, False])
def test_folds_that_lack_a_class_do_not_decide(scoring, refit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    y = (rng.logistic(size=400) < X @ [2, 2, -1, 1, 0, 0]) & (np.arange(400) >= 100)
    X[:, 1] += 3 * X[:, 0]
    rows = np.arange(400)
    sound = [(rows[:200], rows[200:]), (rows[:300], rows[300:])]
    lacking = [(rows[:50], rows[50:100]), (rows[:100], rows[100:200])]
    if scoring == "roc_auc":
        lacking.append((rows[100:], rows[:100]))
    found, expected = (
        LogisticRegressionCV(cv=folds, scoring=scoring, refit=refit).fit(X, y)
        for folds in (lacking + sound, sound)
    )
    assert found.C_ == expected.C_ > 1e-3
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), rtol=1e-5)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]])
@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
def test_folds_are_scored_with_the_second_class_as_positive(labels, scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 2))
    y = 1 * (rng.logistic(size=150) < X[:, 0] - 1)
    model = LogisticRegressionCV(Cs=3, scoring=scoring, use_legacy_attributes=False)
    assert_allclose(model.fit(X, np.take(labels, y)).scores_, model.fit(X, y).scores_)
