import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastreg.models._optimisation.relabel import relabel


@pytest.mark.parametrize("layout", ["C", "F"], ids=["term by term", "role by role"])
def test_exchanged_terms_return_to_the_order_of_their_starts(layout):
    t = np.arange(8.0)
    terms = np.array([[0.1, 1.0], [0.9, 3.0], [1.6, 5.0]])
    start = np.array([[0.5, 0.7], [3.6, 4.2], [4.0, 6.3]]).ravel(layout)

    def curve(x):
        return sum(a * np.exp(-k * t) for a, k in x.reshape((3, 2), order=layout))

    def misfit(x):
        return np.abs(curve(x) - curve(terms.ravel(layout))).max()

    x = terms[[2, 0, 1]].ravel(layout)
    assert_array_equal(x[relabel(misfit, x, start, 1e-12)], terms.ravel(layout))
    assert_array_equal(relabel(lambda z: np.abs(z - x).max(), x, start, 1e-12), np.arange(6))
