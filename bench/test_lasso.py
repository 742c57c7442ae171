from functools import lru_cache

import numpy as np
import pytest
from scipy import sparse

from bench.peers import estimator
from tests.reference import lasso as reference

pytestmark = pytest.mark.filterwarnings("ignore")  # the peers warn that they stop early


def response(X, rng, signals):
    coef = np.zeros(X.shape[1])
    coef[rng.choice(len(coef), signals, replace=False)] = rng.normal(size=signals)
    signal = X @ coef
    return signal + signal.std() / 3 * rng.normal(size=len(signal))


@lru_cache(maxsize=1)
def dense_problem(n, p, correlation=0.0):
    """Centred, in the column order that the peers prefer."""
    rng = np.random.default_rng(n + p)
    X = np.sqrt(1 - correlation) * rng.normal(size=(p, n)).T
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = response(X, rng, min(30, p // 2))
    return X - X.mean(axis=0), y - y.mean()


def path_of(contender, X, y, alphas, request):
    """A function that traces the path, and one that turns its result into p x alphas."""
    if contender == "glmnet":
        r = request.getfixturevalue("r")
        for name, array in {"X": X, "y": y, "alphas": alphas}.items():
            r.put(name, array)
        line = (
            "fit <- glmnet::glmnet(X, y, lambda = alphas, standardize = FALSE, intercept = FALSE)"
        )
        return lambda: r.run(line), lambda _: r.get("as.matrix(fit$beta)").reshape(-1, X.shape[1]).T
    if contender == "adelie":
        python = request.getfixturevalue("adelie")
        for name, array in {"X": X, "y": y, "alphas": alphas}.items():
            python.put(name, array)
        line = (
            "import adelie, os; fit = adelie.grpnet(X, adelie.glm.gaussian(y), lmda_path=alphas, "
            "intercept=False, early_exit=False, progress_bar=False, n_threads=os.cpu_count())"
        )
        return (
            lambda: python.run(line),
            lambda _: python.get("fit.betas.toarray().T").reshape(-1, X.shape[1]).T,
        )
    if contender == "celer":
        celer = pytest.importorskip("celer")
        return lambda: celer.celer_path(X, y, "lasso", alphas=alphas), lambda path: path[1]
    lasso_path = estimator(contender, "lasso_path")
    return lambda: lasso_path(X, y, alphas=alphas), lambda path: path[1]


@pytest.mark.parametrize("contender", ["fastreg", "glmnet", "adelie", "celer", "scikit-learn"])
@pytest.mark.parametrize(
    ("kind", "n", "p", "correlation", "eps"),
    [
        ("tall", 100_000, 200, 0.0, 1e-3),
        ("wide", 1000, 10_000, 0.0, 1e-2),
        ("correlated", 1000, 2000, 0.95, 1e-2),
    ],
)
def test_path(race, request, contender, kind, n, p, correlation, eps):
    X, y = dense_problem(n, p, correlation)
    alphas = np.abs(y @ X).max() / n * np.geomspace(1, eps, 100)
    run, coefs_of = path_of(contender, X, y, alphas, request)

    def loss(result):
        pairs = zip(coefs_of(result).T, alphas, strict=True)
        return sum(reference.objective(X, y, coef, 0, alpha) for coef, alpha in pairs)

    race(f"Lasso path, 100 alphas, {kind}: {n:,} × {p:,}", contender, run, loss, target=2)


def objective(X, y, alpha):
    return lambda fit: reference.objective(X, y, fit.coef_, fit.intercept_, alpha)


@pytest.mark.parametrize("contender", ["fastreg", "skglm", "celer", "scikit-learn"])
@pytest.mark.parametrize("layout", ["csc", "csr"])
def test_sparse(race, contender, layout):
    rng = np.random.default_rng(0)
    X = sparse.random_array((20_000, 100_000), density=1e-3, format=layout, rng=rng)
    X = (sparse.csc_matrix if layout == "csc" else sparse.csr_matrix)(X)
    y = response(X, rng, 300)
    alpha = np.abs((y - y.mean()) @ X).max() / len(y) / 30
    model = estimator(contender, "Lasso")(alpha)
    work = f"Lasso, sparse {layout.upper()}, 20,000 × 100,000"
    race(work, contender, lambda: model.fit(X, y), objective(X, y, alpha), target=2)


@pytest.mark.parametrize("contender", ["fastreg", "scikit-learn"])
def test_cross_validation(race, contender):
    X, y = dense_problem(200_000, 100)
    model = estimator(contender, "LassoCV")()

    def loss(fit):
        return objective(X, y, fit.alpha_)(fit)

    race("`LassoCV`, 200,000 × 100", contender, lambda: model.fit(X, y), loss, target=10)


@pytest.mark.parametrize("contender", ["fastreg", "reference", "scikit-learn"])
def test_small_fit(race, contender):
    X, y = dense_problem(100, 10)
    if contender == "reference":
        run = lambda: reference.elastic_net(X, y, 0.1)  # noqa: E731
        loss = lambda fit: reference.objective(X, y, *fit, 0.1)  # noqa: E731
    else:
        model = estimator(contender, "Lasso")
        run, loss = lambda: model(0.1).fit(X, y), objective(X, y, 0.1)
    race("`Lasso.fit`, 100 × 10", contender, run, loss, target=10)
