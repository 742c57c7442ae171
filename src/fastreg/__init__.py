"""Compiled regression: scikit-learn's interface, R's statistics, a specialist's speed."""

from fastreg._lazy import export

__all__, __getattr__, __dir__ = export(
    __name__,
    {
        "_config": ["show_config"],
        "_splitting": ["train_test_split"],
        "estimators.elastic_net": ["ElasticNet", "Lasso"],
        "estimators.elastic_net_cv": ["ElasticNetCV", "LassoCV"],
        "estimators.glm": ["GammaRegressor", "PoissonRegressor", "TweedieRegressor"],
        "estimators.huber": ["HuberRegressor"],
        "estimators.kernel_regression": ["KernelRegression"],
        "estimators.kernel_ridge": ["KernelRidge"],
        "estimators.lasso_paths": ["enet_path", "lasso_path"],
        "estimators.least_squares": ["LinearRegression", "Ridge"],
        "estimators.logistic": ["LogisticRegression"],
        "estimators.logistic_cv": ["LogisticRegressionCV"],
        "estimators.logistic_paths": ["l1_min_c", "logistic_path"],
        "estimators.polynomial": ["PolynomialFeatures"],
        "estimators.ransac": ["RANSACRegressor"],
        "estimators.ridge_cv": ["RidgeCV", "ridge_path"],
        "estimators.theil_sen": ["TheilSenRegressor"],
        "models.comparison": ["anova", "drop1"],
        "models.generalized": ["glm"],
        "models.likelihood": ["mle"],
        "models.likelihood_ratio": ["lrtest"],
        "models.linear": ["lm"],
        "models.multinomial": ["multinom"],
        "models.optimize": ["optim"],
        "models.ridge_model": ["ridge"],
        "models.stepwise": ["step"],
    },
    submodules=("datasets", "exceptions", "metrics", "models", "plot", "solvers"),
)
