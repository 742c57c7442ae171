import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sk

from fastreg import datasets, metrics


def test_confusion_matrix_of_the_transmission_model():
    cars = datasets.mtcars()
    eta = 19.702883 + 0.487598 * cars["cyl"] + 0.032592 * cars["hp"] - 9.149471 * cars["wt"]
    matrix = pickle.loads(pickle.dumps(metrics.confusion_matrix(cars["am"], eta > 0)))
    assert_array_equal(matrix, [[18, 1], [2, 11]])
    assert (matrix.accuracy, matrix.baseline) == (29 / 32, 19 / 32)
    assert (matrix.sensitivity, matrix.specificity, matrix.precision) == (11 / 13, 18 / 19, 11 / 12)
    assert matrix.to_frame().loc[1, 0] == matrix[1, 0] == 2
    assert str(matrix).splitlines() == [
        "truth \\ predicted   0   1",
        "0                  18   1",
        "1                   2  11",
        "",
        "Accuracy: 0.9062   Baseline: 0.5938 (always predicting 0)",
        "",
        "positive class  Sensitivity  Specificity  Precision",
        "1                    0.8462       0.9474     0.9167",
    ]


@pytest.mark.parametrize(
    "hold",
    [
        list,
        np.array,
        pd.Series,
        pd.Categorical,
        pl.Series,
        lambda values: pl.Series(values, dtype=pl.Categorical),
        pa.array,
    ],
)
def test_several_classes_in_any_container(rng, hold):
    truth, predicted = rng.choice(["c", "<a>", "b"], (2, 60)).tolist()
    matrix = metrics.confusion_matrix(hold(truth), hold(predicted))
    assert_array_equal(matrix, sk.confusion_matrix(truth, predicted))
    assert_allclose(matrix.precision, sk.precision_score(truth, predicted, average=None))
    assert_allclose(matrix.sensitivity, sk.recall_score(truth, predicted, average=None))
    assert "<a>" not in matrix._repr_html_()


def test_order_of_classes_and_the_positive_one():
    truth, predicted = ["low", "high", "high"], ["low", "low", "high"]
    declared = metrics.confusion_matrix(pd.Categorical(truth, ["low", "high"]), predicted)
    assert (declared.labels, declared.sensitivity) == (["low", "high"], 0.5)
    assert metrics.confusion_matrix(truth, predicted).sensitivity == 1
    assert metrics.confusion_matrix(truth, predicted, positive="high").sensitivity == 0.5
    assert_array_equal(metrics.confusion_matrix(truth, predicted, labels=["low", "high"]), declared)
    assert np.isnan(metrics.confusion_matrix([0, 0], [0, 0]).precision)


@pytest.mark.parametrize("weighted", [False, True])
def test_scores_agree_with_scikit_learn(rng, weighted):
    w = rng.integers(0, 4, 200) if weighted else None
    y, fitted = rng.normal(size=(2, 200, 3))
    classes, p = rng.integers(0, 3, 200), rng.dirichlet([1, 1, 1], 200)
    answers, tied = np.where(classes == 0, "yes", "no"), p[:, 0].round(1)
    for ours, theirs, arguments in [
        (metrics.r2_score, sk.r2_score, (y, fitted)),
        (metrics.r2_score, sk.r2_score, (y[:, 0], fitted[:, :1])),
        (metrics.rmse, sk.root_mean_squared_error, (y, fitted)),
        (metrics.log_loss, sk.log_loss, (classes, p)),
        (metrics.log_loss, sk.log_loss, (answers, p[:, 0])),
        (metrics.roc_auc_score, sk.roc_auc_score, (answers, tied)),
    ]:
        assert_allclose(ours(*arguments, w), theirs(*arguments, sample_weight=w), rtol=1e-12)
    expected = sk.roc_curve(classes == 0, tied, drop_intermediate=False)
    assert_allclose(metrics.roc_curve(classes, tied, positive=0), expected)


def test_edge_values():
    constant = [0.1] * 3
    assert metrics.r2_score(constant, constant) == 1
    assert metrics.r2_score(constant, [0.1, 0.1, 0.2]) == 0
    assert metrics.rmse(np.uint8([0, 0]), np.uint8([200, 200])) == 200
    assert metrics.log_loss([1, 0], [0, 0]) == np.inf
    assert metrics.log_loss([1, 0], [0, 0], [0, 1]) == 0
    assert_allclose(metrics.log_loss([0, 0], [0.2, 0.2]), -np.log(0.8))


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "message"),
    [
        ("confusion_matrix", [0, 1], [0.2, 0.7], "probabilities"),
        ("confusion_matrix", ["no", "yes"], [False, True], "Code both alike"),
        ("confusion_matrix", [1, 2], [False, True], "Code both alike"),
        ("confusion_matrix", ["a", np.nan], ["a", "a"], "truth is missing at row 1"),
        ("confusion_matrix", [0, 1], [np.nan, 1], "predicted is missing at row 0"),
        ("confusion_matrix", np.arange(5000), np.arange(5000), "the limit is"),
        ("rmse", [1, 2], [1, 2, 3], "truth has 2 rows and predicted has 3"),
        ("rmse", [1, 2], [1, None], "predicted contains NaN or infinity at row 1"),
        ("r2_score", [1, 2], np.ones((2, 3)), "one prediction for each"),
        ("log_loss", [0, 1], [-2, 3], "not log-odds"),
        ("log_loss", [0, 1], np.full((2, 3), 1 / 3), "labels="),
        ("roc_auc_score", [1, 1], [0.1, 0.2], "both classes"),
        ("roc_auc_score", ["no", "Yes"], [0.1, 0.2], "positive="),
    ],
)
def test_bad_input(metric, truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, metric)(truth, predicted)
