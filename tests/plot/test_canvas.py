import numpy as np
import pytest
from matplotlib.text import Text
from scipy.spatial import KDTree

import fastreg
from fastreg import metrics, plot
from tests.plot.drawn import clouds, legend, pairs
from tests.processes import run_python

PRICE, CLASSES = r"from $\oops to $5", ["$1_$2", "_low"]


def test_text_stays_text(cars):
    """As TeX, these would fail to draw."""
    X, y = {PRICE: cars["wt"], "_hp": cars["hp"]}, np.take(CLASSES, cars["am"])
    model = fastreg.LogisticRegression().fit(X, y)
    pictures = {
        plot.regions(model, X | {PRICE + "!": y}, PRICE + "!"): [*CLASSES, PRICE, PRICE + "!"],
        plot.curve({"_fit": model, PRICE: model}, X, y, along="_hp"): [
            "_fit",
            f"at {PRICE} = 3.215",
        ],
        plot.path(model, X, y): list(X),
        plot.confusion(metrics.confusion_matrix(y, y)): CLASSES,
    }
    for ax, wanted in pictures.items():
        ax.figure.canvas.draw()
        assert set(wanted) <= {text.get_text() for text in ax.findobj(Text)}
    assert legend(next(iter(pictures))) == CLASSES


def test_a_large_cloud_keeps_its_shape_and_its_outliers(rng):
    x = rng.normal(size=200_000)
    y = x + rng.normal(size=len(x))
    lone = rng.choice(len(x), 20, replace=False)
    y[lone] += np.linspace(10, 30, 20)
    fit = fastreg.lm("y ~ x", {"x": x, "y": y})
    ax = plot.curve(fit)
    (drawn,), points = clouds(ax), pairs(x, y)
    assert len(drawn) < 10_000
    assert set(map(tuple, points[lone])) <= set(map(tuple, drawn))
    extent = np.ptp(points, axis=0)
    assert KDTree(drawn / extent).query(points[::10] / extent, p=np.inf)[0].max() <= 1 / 160
    alpha = ax.collections[0].get_facecolors()[:, 3]
    assert alpha[np.abs(drawn).sum(axis=1).argmin()] > 2 * alpha[drawn[:, 1].argmax()] > 0.5

    ax = fit.plot(which="qq")
    assert {int(text.get_text()) for text in ax.texts} == set(np.argsort(y - x)[-3:])
    drawn, scaled = clouds(ax)[0][:, 1], fit.residuals("standardized")
    assert np.abs(drawn[:, None] - scaled[lone]).min(axis=0).max() <= np.ptp(scaled) / 160


def test_large_classes_show_in_their_local_proportions(rng):
    X = rng.uniform(0, 1, (100_000, 2))
    y = (X[:, 0] > 0.5) & (rng.random(len(X)) < 0.3)
    X[0], y[0] = (0.1, 0.1), True
    X, y = X[np.argsort(y)], np.sort(y)
    ax = plot.regions(fastreg.LogisticRegression().fit(X, y), X, y)
    no, yes = (np.sum(cloud[:, 0] > 0.5) for cloud in clouds(ax))
    assert yes / (yes + no) == pytest.approx(0.3, abs=0.03)
    assert [0.1, 0.1] in clouds(ax)[1].tolist()


def test_large_clouds_have_a_legend(rng):
    x, y = rng.normal(size=(2, 6000))
    ax = plot.curve(fastreg.lm("y ~ x", {"x": x, "y": y}), test={"x": y, "y": x})
    assert legend(ax) == ["training", "test", "y ~ x"]
    assert ax.get_legend().legend_handles[0].get_facecolors()[0, 3] == 1


def test_drawing_again_adds_to_the_legend(cars):
    ax = plot.curve({"_first": fastreg.lm("mpg ~ wt", cars)})
    plot.curve(fastreg.lm("mpg ~ log(wt)", cars), ax=ax)
    assert legend(ax) == ["_first", "mpg ~ log(wt)"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    with pytest.raises(TypeError, match="ax must be matplotlib axes"):
        plot.curve(fastreg.lm("mpg ~ wt", cars), ax=ax.figure)


def test_only_matplotlib_is_needed_and_its_absence_names_the_extra():
    printed = run_python(
        """
        import sys
        sys.modules.update(dict.fromkeys(["matplotlib", "pandas", "formulaic", "sklearn"]))
        import fastreg
        X, y = [[0], [1], [2], [4]], [0, 2, 1, 4]
        model = fastreg.LinearRegression().fit(X, y)
        try:
            fastreg.plot.curve(model, X, y)
        except ImportError as error:
            print(error)
        del sys.modules["matplotlib"]
        print(fastreg.plot.curve(model, X, y, interval="both").get_legend_handles_labels()[1])
    """,
        MPLBACKEND="Agg",
    )
    assert "'plot' extra" in printed
    assert "95% prediction" in printed
