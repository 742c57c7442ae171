"""Reading, expanding, changing and printing formulas."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastreg.models.formula import model_frame
from fastreg.models.formula.terms import expand


# What R 4.5 prints for update(start, change).
@pytest.mark.parametrize(
    ("start", "change", "expected"),
    [
        ("y ~ a + offset(z) + b:a", "~ . + c", "y ~ a + c + a:b + offset(z)"),
        ("y ~ a + offset(z) + b:a", "~ .^2", "y ~ a + a:b + offset(z)"),
        ("y ~ a + offset(z) + b:a", "~ . - a", "y ~ a:b + offset(z)"),
        ("y ~ a + offset(z) + b:a", ". ~ c + .", "y ~ c + a + a:b + offset(z)"),
        ("y ~ 0 + a", "log(.) ~ . * c", "log(y) ~ a + c + a:c - 1"),
        ("y ~ 0 + a", "~ . - a", "y ~ 1 - 1"),
        ("y ~ 0 + a", "~ . + 1", "y ~ a"),
        ("y ~ a", "~ . + (b > 1)", "y ~ a + (b > 1)"),
    ],
)
def test_update_equals_r(start, change, expected):
    assert str(expand(start, ()).update(change)) == expected


def test_every_sub_model_is_coded_as_if_written_out(rng):
    data = {
        "y": rng.normal(size=60),
        "x": rng.normal(size=60),
        "f": rng.choice(["a", "b", "c"], 60),
        "g g": rng.choice(["u", "v"], 60),
    }
    for text in "y ~ f * x * `g g`", "y ~ 0 + poly(x, 2) * f * (x > 0)":
        frame = model_frame(text, data)
        for chosen in rng.random((20, 7)) < 0.5:
            terms = [term for term, keep in zip(frame.formula.terms, chosen, strict=True) if keep]
            smaller = frame.formula.with_terms(terms)
            got, expected = frame.matrix(smaller), model_frame(str(smaller), data).matrix()
            assert got.names == expected.names
            assert_array_equal(got.to_dense(), expected.to_dense())
            again = frame.spec(smaller).apply(data).matrix
            assert_array_equal(again.to_dense(), expected.to_dense())


def test_a_scope_widens_the_frame_to_rows_complete_in_both():
    data = {"y": [1, 2, 3, 4], "a": [1, 0, 2, 5], "b": [3, None, 1, 2], "w": [1, 2, 3, 4]}
    frame = model_frame("y ~ a", data, weights="w")
    scope = frame.formula.update("~ b * .")
    assert scope.labels == ("b", "a", "b:a")
    assert frame.formula.terms[0] < scope.terms[2]

    wide = frame.widened(scope)
    assert (frame.n_rows, wide.n_rows) == (4, 3)
    assert_array_equal(wide.weights, [1, 3, 4])
    larger = frame.formula.with_terms([*frame.formula.terms, scope.terms[2]], scope)
    assert wide.matrix(larger).names == ["a", "a:b"]
    assert_array_equal(wide.matrix(larger).to_dense(), [[1, 1, 3], [1, 2, 2], [1, 5, 10]])


def test_a_formula_may_have_thousands_of_terms():
    names = [f"x{j}" for j in range(3000)]
    data = dict.fromkeys(["y", *names], np.arange(3.0))
    assert model_frame("y ~ " + " +\n".join(names), data).matrix().names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y + x", "no '~'"),
        ("y = x", "'=' is out of place"),
        ("~ x", "no response"),
        ("", "ends too early"),
        ("y ~ x +", "ends too early"),
        ("y ~ log(x", "not closed"),
        ("y ~ x)", "unexpected '\\)'"),
        ("y ~ a b", "backticks"),
        ("y ~ d$x", "Name the columns alone"),
        ("y ~ x ~ z", "'~' is out of place"),
        ("y ~ x, z", "',' is out of place"),
        ("y ~ 2(x)", "operator is missing"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ x^0.5", r"write I\(x\^0.5\)"),
        ("y ~ x + (1 | g)", "Random effects"),
        ("y ~ " + "(" * 200 + "x" + ")" * 200, "levels deep"),
        ("y ~ .^20", "more than 100,000 terms"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_formulas_are_explained(text, message):
    with pytest.raises(ValueError, match=message):
        expand(text, tuple("abcdefghijklmnopqrstuvwx"))
