import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import fastreg
from tests.estimator_checks import assert_conforms

CASES = [
    ("PoissonRegressor", {}),
    ("GammaRegressor", {"alpha": 0}),
    ("TweedieRegressor", {}),
    ("TweedieRegressor", {"power": 1.5, "alpha": 0.1}),
    ("TweedieRegressor", {"power": 3, "fit_intercept": False}),
]


@pytest.fixture
def data(rng):
    X = rng.normal(size=(200, 3))
    return X, rng.gamma(6, np.exp(X @ [0.3, -0.2, 0]) / 6), rng.uniform(0, 2, 200)


@pytest.mark.parametrize(("name", "options"), CASES[:4])
def test_conforms(name, options):
    assert_conforms(getattr(fastreg, name)(**options | {"alpha": 0.1}))


@pytest.mark.parametrize(("name", "options"), CASES)
def test_agrees_with_scikit_learn_at_its_optimum(data, name, options):
    ours = getattr(fastreg, name)(**options).fit(*data)
    theirs = getattr(linear_model, name)(**options, solver="newton-cholesky", tol=1e-12).fit(*data)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
    assert_allclose(ours.predict(data[0]), theirs.predict(data[0]), rtol=1e-7)
    assert_allclose(ours.score(*data), theirs.score(*data), rtol=1e-7)


def test_an_exposure_as_offset_equals_rates_with_weights(data):
    X, counts, exposure = data
    model = fastreg.PoissonRegressor(alpha=0).fit(X, counts, offset=np.log(exposure))
    rates = fastreg.PoissonRegressor(alpha=0).fit(X, counts / exposure, exposure)
    assert_allclose(model.predict(X, np.log(exposure)), exposure * rates.predict(X))
    assert_allclose(model.predict(X, offset=0), rates.predict(X))
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.predict(X)
    with pytest.raises(ValueError, match="fitted with an offset"):
        model.score(X, counts)
    assert_allclose(model.fit(X, counts / exposure, exposure).predict(X), rates.predict(X))


def test_warm_start_and_later_parameters(data):
    model = fastreg.TweedieRegressor(power=1.5, l1_ratio=0.5, alpha=0.05, warm_start=True)
    predicted = model.fit(*data).predict(data[0])
    assert model.n_iter_ > 1
    assert model.fit(*data).n_iter_ == 1
    assert_allclose(model.set_params(power=0).predict(data[0]), predicted)
