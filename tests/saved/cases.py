"""A small fit of every kind that can be saved, and everything that can be asked of it afterwards.

`python -m tests.saved.cases` writes the fixtures that the current format lacks. Those of a released
format stand for users' files: they are never written again.
"""

import json
import pickle
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

import fastreg as fr
from fastreg import solvers
from fastreg._saving import FORMAT

HOME = Path(__file__).parent
CARS = {name: np.asarray(column) for name, column in fr.datasets.mtcars().items()}
CARS["box"] = np.where(CARS["am"] == 1, "manual", "automatic")
TABLE = {name: CARS[name] for name in ("wt", "hp", "qsec")}
X, y = np.column_stack(list(TABLE.values())), CARS["mpg"]
SPARSE = sparse.csr_array(np.eye(16)[np.arange(32) % 16] * CARS["wt"][:, None])
WEIGHTS, EXPOSURE = 1.0 + np.arange(32) % 3, np.log(CARS["wt"])


def in_batches(model):
    return model.partial_fit(X[:12], y[:12]).partial_fit(X[12:20], y[12:20])


def normal_nll(mean, sd):
    return np.sum(np.log(sd) + ((y - mean) / sd) ** 2 / 2)


CASES = {
    "LinearRegression": lambda: fr.LinearRegression().fit(X, y),
    "LinearRegression-names": lambda: fr.LinearRegression().fit(TABLE, y),
    "LinearRegression-batches": lambda: in_batches(fr.LinearRegression()),
    "Ridge": lambda: fr.Ridge(standardize=True).fit(X, y, WEIGHTS),
    "Ridge-batches": lambda: in_batches(fr.Ridge()),
    "RidgeCV": lambda: fr.RidgeCV(store_cv_results=True).fit(X, np.c_[y, CARS["disp"]]),
    "Lasso": lambda: fr.Lasso(budget=2.0).fit(X, y),
    "Lasso-batches": lambda: in_batches(fr.Lasso(0.1)),
    "LassoCV": lambda: fr.LassoCV(alphas=4, cv=3).fit(X, y),
    "ElasticNet": lambda: fr.ElasticNet(0.1, bounds=(-1, None)).fit(TABLE, y),
    "ElasticNetCV": lambda: fr.ElasticNetCV(l1_ratio=[0.5, 1], alphas=4, cv=3).fit(X, y),
    "LogisticRegression": lambda: fr.LogisticRegression().fit(TABLE, CARS["box"]),
    "LogisticRegression-sparsified": lambda: (
        fr.LogisticRegression(l1_ratio=1).fit(X, CARS["gear"]).sparsify()
    ),
    "LogisticRegressionCV": lambda: fr.LogisticRegressionCV(
        Cs=[0.1, 1], l1_ratios=[0, 0.5], cv=3
    ).fit(X, CARS["gear"]),
    "PoissonRegressor": lambda: fr.PoissonRegressor().fit(X, CARS["carb"], offset=EXPOSURE),
    "GammaRegressor": lambda: fr.GammaRegressor(alpha=0).fit(X, y),
    "TweedieRegressor": lambda: fr.TweedieRegressor(power=1.5).fit(X, y),
    "HuberRegressor": lambda: fr.HuberRegressor().fit(X, y),
    "RANSACRegressor": lambda: fr.RANSACRegressor(random_state=0).fit(TABLE, y),
    "RANSACRegressor-ridge": lambda: fr.RANSACRegressor(
        fr.Ridge(), min_samples=8, random_state=0
    ).fit(X, y),
    "TheilSenRegressor": lambda: fr.TheilSenRegressor(random_state=0).fit(X, y),
    "PolynomialFeatures": lambda: fr.PolynomialFeatures().fit(TABLE),
    "KernelRidge": lambda: fr.KernelRidge(kernel="rbf", gamma=1e-3).fit(X, y),
    "KernelRidge-poly": lambda: fr.KernelRidge(kernel="poly", degree=2).fit(X, y),
    "KernelRidge-sparse": lambda: fr.KernelRidge(kernel="laplacian").fit(SPARSE, y),
    "KernelRegression": lambda: fr.KernelRegression([1, 50, 2], "tricube", 0).fit(X, y),
    "KernelRegression-line": lambda: fr.KernelRegression().fit(X[:, :1], y),
    "lm": lambda: fr.lm("mpg ~ factor(cyl) + box * poly(wt, 2)", CARS, weights=WEIGHTS),
    "lm-splines": lambda: fr.lm("log(mpg) ~ bs(hp, df=4) + ns(wt, df=2) + scale(qsec)", CARS),
    "lm-aliased": lambda: fr.lm("mpg ~ wt + I(2 * wt) + hp", CARS),
    "lm-arrays": lambda: fr.lm(X, y),
    "glm": lambda: fr.glm("box ~ wt + hp", CARS, family="binomial"),
    "glm-offset": lambda: fr.glm("carb ~ hp + box + offset(log(wt))", CARS, family="poisson"),
    "glm-theta": lambda: fr.glm("hp ~ wt", CARS, family="negative_binomial"),
    "multinom": lambda: fr.multinom("factor(gear) ~ qsec", CARS),
    "ridge": lambda: fr.ridge("mpg ~ wt + hp + box", CARS, "gcv"),
    "step": lambda: fr.step(fr.lm("mpg ~ wt + hp + drat + box", CARS)),
    "mle": lambda: fr.mle(normal_nll, {"mean": 15, "sd": 4}, lower={"sd": 0.1}),
    "optim": lambda: fr.optim([15, 4], lambda par: normal_nll(*np.abs(par)), hessian=True),
    "ridge_path": lambda: fr.ridge_path(X, y, 3),
    "logistic_path": lambda: fr.logistic_path(X, CARS["box"], 3),
    "solvers.ols": lambda: solvers.ols(X, y),
    "solvers.ols-stack": lambda: solvers.ols(X.reshape(2, 16, 3), y.reshape(2, 16)),
    "solvers.elastic_net": lambda: solvers.elastic_net(X, y),
    "solvers.glm": lambda: solvers.glm(X, CARS["disp"].round(), "negative_binomial"),
    "solvers.huber": lambda: solvers.huber(X, y),
    "solvers.ransac": lambda: solvers.ransac(X, y, random_state=0),
    "solvers.theil_sen": lambda: solvers.theil_sen(X, y, random_state=0),
    "solvers.theil_sen_line": lambda: solvers.theil_sen_line(X[:, 0], y),
    "solvers.ols_grouped": lambda: solvers.ols_grouped(X, y, CARS["box"], standard_errors=True),
    "solvers.ols_rolling": lambda: solvers.ols_rolling(X[:, :1], y, 28),
}


def _ask_estimator(fit):
    new = (SPARSE if fit.n_features_in_ > 3 else X[:, : fit.n_features_in_])[20:26] * 1.01
    if hasattr(fit, "feature_names_in_"):
        new = dict(zip(TABLE, new.T, strict=True))
    options = {"offset": EXPOSURE[:6]} if isinstance(fit, fr.PoissonRegressor) else {}
    for name in dir(fit):
        if name.endswith("_") and name[0] != "_" and name != "estimator_" and hasattr(fit, name):
            yield name, getattr(fit, name)
    for name in ("predict", "predict_proba", "transform"):
        if hasattr(fit, name):
            yield name, getattr(fit, name)(new, **options)
    if isinstance(fit, fr.GammaRegressor):
        yield "summary", fit.summary(X, y).se
    if hasattr(fit, "partial_fit"):
        yield "partial_fit", fit.partial_fit(new, y[20:26]).coef_


def _ask_model(fit):
    assert fit.names[-1].rpartition(":")[2] in str(fit.summary())
    for name in ("names", "coef", "se", "pvalues", "loglik", "aic", "nobs", "converged"):
        yield name, getattr(fit, name)
    if isinstance(fit, fr.models.MLEFit):
        fit.nll = normal_nll
    yield "confint", fit.confint()
    if isinstance(fit, fr.models.MLEFit):
        return
    new = X[:4] if "x1" in fit.names else {name: values[:4] for name, values in CARS.items()}
    yield "predict", fit.predict(new)
    yield "fitted", fit.fitted
    yield "residuals", fit.residuals()
    yield "steps", fit.steps and fit.steps.columns
    if isinstance(fit, fr.models.LinearModel | fr.models.GeneralizedLinearModel):
        yield "interval", fit.predict(new, interval="confidence")
        yield "robust", fit.vcov("HC1")
        yield "influential", fit.diagnostics().influential
        yield "anova", fr.anova(fit).columns


def _ask_result(fit):
    for name in [f.name for f in fields(fit) if f.repr] if is_dataclass(fit) else fit._fields:
        value = getattr(fit, name)
        if isinstance(value, solvers.Family):
            value = value.deviance(y, np.log(y + 1))
        yield name, value


def _flatten(name, value):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(f"{name}[{key}]", item)
    else:
        yield name, np.asarray(value.toarray() if sparse.issparse(value) else value).tolist()


def answers(fit):
    """What the fit says when it is used in every way, as numbers, text and lists of them."""
    ask = _ask_model if isinstance(fit, fr.models.Fit) else _ask_result
    ask = _ask_estimator if hasattr(fit, "get_params") else ask
    return dict(pair for name, value in ask(fit) for pair in _flatten(name, value))


if __name__ == "__main__":
    for case, make in CASES.items():
        file = HOME / f"format-{FORMAT}" / f"{case}.pickle"
        if not file.exists():
            fit = make()
            file.write_bytes(pickle.dumps(fit, protocol=5))
            file.with_suffix(".json").write_text(json.dumps(answers(fit)) + "\n")
