"""Generalised linear models with their default links, in plain NumPy."""

import numpy as np

_POWERS = {"poisson": 1.0, "gamma": 2.0}


def derivatives(family, y, eta):
    """The first and second derivatives of half the unit deviance. `family` may be a power."""
    if family == "binomial":
        mu, rest = np.exp(-np.logaddexp(0, -eta)), np.exp(-np.logaddexp(0, eta))
        return (1 - y) * mu - y * rest, mu * rest
    power = _POWERS.get(family, family)
    own, cross = np.exp((2 - power) * eta), y * np.exp((1 - power) * eta)
    return own - cross, (2 - power) * own - (1 - power) * cross


def newton(X, y, family, l2=0.0, weights=1.0, offset=0.0, steps=200):
    """(coef, intercept) that minimise deviance / 2 + l2·‖coef‖² / 2."""
    centre, scale = X.mean(axis=0), X.std(axis=0)
    Z = np.c_[np.ones(len(X)), (X - centre) / scale]
    ridge = np.r_[0, l2 / scale**2]
    b = np.zeros(Z.shape[1])
    b[0] = 0 if family == "binomial" else np.log(y.mean())
    for _ in range(steps):
        first, second = derivatives(family, y, Z @ b + offset)
        hessian = (Z.T * (weights * second)) @ Z + np.diag(ridge)
        step = np.linalg.solve(hessian, Z.T @ (weights * first) + ridge * b)
        b -= step / max(1, np.abs(Z @ step).max() / 5)
        if np.abs(step).max() < 1e-13:
            break
    return b[1:] / scale, b[0] - centre @ (b[1:] / scale)


def softmax(eta):
    p = np.exp(eta - eta.max(axis=1, keepdims=True))
    return p / p.sum(axis=1, keepdims=True)


def violation(X, y, family, coef, intercept, l1=0.0, l2=0.0, weights=None):
    """The worst breach of the optimality conditions, relative to the size of the terms summed."""
    eta = X @ coef.T + intercept
    if family == "multinomial":
        first = softmax(eta) - np.eye(len(coef))[y]
    else:
        first = derivatives(family, y, eta.ravel())[0][:, None]
    first = first if weights is None else first * weights[:, None]
    coef = np.atleast_2d(coef)
    pull = -(X.T @ first).T - l2 * coef
    excess = np.where(coef == 0, np.maximum(np.abs(pull) - l1, 0), pull - l1 * np.sign(coef))
    size = np.abs(first).mean() * abs(X).sum(axis=0) + l1 + 1e-300
    constant = np.abs(first.sum(axis=0)) / np.abs(first).sum(axis=0)
    return max(np.max(np.abs(excess) / size), constant.max() if np.any(intercept) else 0)
