import numpy as np
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.pipeline import make_pipeline

import fastreg
from fastreg import LogisticRegression, PolynomialFeatures, glm, metrics, plot
from tests.plot.drawn import legend, named


def contours(ax, filled):
    return [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]


def shaded_class(ax, points):
    """Each point's region. Crossings are counted ring by ring, as a region may have holes."""
    inside = []
    for region in contours(ax, filled=True):
        (path,) = region.get_paths()
        rings = [type(path)(ring) for ring in path.to_polygons()]
        inside.append(sum(ring.contains_points(points) for ring in rings) % 2)
    assert np.mean(np.sum(inside, axis=0) == 1) > 0.99
    return np.argmax(inside, axis=0)


@pytest.mark.parametrize("kind", ["formula", "pipeline", "expanded"])
def test_polynomial_region(rng, kind):
    X = rng.uniform(-2, 2, (300, 2))
    y = np.where((X**2).sum(axis=1) + rng.logistic(0, 0.3, 300) > 2, "outer", "inner")
    pipeline = make_pipeline(PolynomialFeatures(2), LogisticRegression(C=1e9)).fit(X, y)
    if kind == "formula":
        table = {"a": X[:, 0], "b": X[:, 1], "y": y}
        ax = plot.regions(glm("y ~ a * b + I(a^2) + I(b^2)", table, family="binomial"))
    elif kind == "pipeline":
        ax = plot.regions(pipeline, X, y)
    else:
        ax = plot.regions(pipeline[-1], pipeline[0].transform(X), y)
    assert legend(ax) == ["inner", "outer"]
    assert_array_equal(named(ax, "inner").get_offsets(), X[y == "inner"])
    assert_array_equal(shaded_class(ax, X), pipeline.predict(X) == "outer")
    boundary = contours(ax, filled=False)[0].get_paths()[0].vertices
    assert_allclose(pipeline.predict_proba(boundary), 0.5, atol=1e-3)


def test_regions_of_three_classes_with_held_columns(rng):
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression().fit(X, y)
    ax = plot.regions(model, X, y, along=(3, 2), at={0: 6, 1: 3})
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x4", "x3")
    assert ax.get_title("right") == "at x1 = 6, x2 = 3"
    probes = rng.uniform([6, 3, 1, 0.1], [6, 3, 6.9, 2.5], (200, 4))
    assert_array_equal(shaded_class(ax, probes[:, [3, 2]]), model.predict(probes))


def test_the_margin_stays_where_a_logarithm_is_defined(rng):
    table = {"a": rng.lognormal(0, 2, 100), "b": rng.normal(size=100), "y": rng.random(100) < 0.5}
    assert plot.regions(glm("y ~ log(a) + b", table, family="binomial")).get_xlim()[0] >= 0


def test_confusion(cars):
    fit = glm("am ~ cyl + hp + wt", cars, family="binomial")
    X = {name: cars[name] for name in ("cyl", "hp", "wt")}
    for arguments in (
        (fit,),
        (fit, cars),
        (LogisticRegression(C=np.inf).fit(X, cars["am"]), cars, "am"),
        (metrics.confusion_matrix(cars["am"], fit.fitted > 0.5),),
    ):
        ax = plot.confusion(*arguments)
        assert_array_equal(ax.images[0].get_array(), [[18, 1], [2, 11]])
        written = {text.get_position(): text.get_text() for text in ax.texts}
        assert written == {(0, 0): "18", (1, 0): "1", (0, 1): "2", (1, 1): "11"}
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted", "Truth")


def test_confusion_of_multinom(cars):
    fit = fastreg.multinom("gear ~ wt", cars)
    expected = confusion_matrix(cars["gear"], fit.predict(type="class"))
    for rows in (None, cars):
        ax = plot.confusion(fit, rows)
        assert_array_equal(ax.images[0].get_array(), expected)
        assert [tick.get_text() for tick in ax.get_yticklabels()] == ["3", "4", "5"]


def test_roc(rng):
    X = rng.normal(size=(20_000, 1))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    ax = plot.roc(LogisticRegression().fit(X, y), X, y)
    area, (fpr, tpr) = roc_auc_score(y, X[:, 0]), ax.lines[0].get_data()
    assert legend(ax) == [f"class True: AUC {area:.3f}"]
    assert (fpr[0], tpr[0], fpr[-1], tpr[-1]) == (0, 0, 1, 1)
    assert np.trapezoid(tpr, fpr) == pytest.approx(area, abs=1e-4)


def test_bad_arguments(cars):
    with pytest.raises(ValueError, match="needs a model of classes"):
        plot.regions(fastreg.lm("mpg ~ wt + hp", cars))
    with pytest.raises(ValueError, match=r"needs 2 numeric .* Use curve"):
        plot.regions(glm("am ~ wt", cars, family="binomial"))
    with pytest.raises(ValueError, match="proportions or counts"):
        plot.confusion(glm("cbind(carb, gear) ~ wt", cars, family="binomial"))
    X = cars["wt"][:, None]
    with pytest.raises(ValueError, match="levels that the fit never saw"):
        plot.confusion(LogisticRegression().fit(X, cars["am"]), X, cars["gear"])
